export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
DIST = dist
# Other flags than a plain build's mean compiling every dependency again.
DIST_FLAGS = -trimpath
# These keep their paths in the archive, so that the docs' links and commands work there too.
DIST_FILES = README.md docs example-repo templates/install metrics/dashboards metrics/provisioning metrics/alerts.yaml metrics/alerts_test.yaml

stamp = -X github.com/windvane-dev/windvane/cmd/windvane/internal/cli.stamped=$(VERSION)
platforms = $(patsubst all,linux/amd64 linux/arm64 darwin/amd64 darwin/arm64,$(PLATFORMS))
sha256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: apidiff bench build demo dist test test-templates test-cluster test-faults test-slow lint

build:
	go build -ldflags '$(stamp)' -o bin/windvane ./cmd/windvane

# COPYFILE_DISABLE keeps macOS's tar from adding files of its own.
dist:
	mkdir -p '$(DIST)'
	cd '$(DIST)' && rm -rf windvane_* SHA256SUMS
	set -e; umask 022; for platform in $(platforms); do \
	  os=$${platform%/*}; arch=$${platform#*/}; name=windvane_$(subst /,-,$(VERSION))_$${os}_$$arch; \
	  GOOS=$$os GOARCH=$$arch go build $(DIST_FLAGS) -ldflags '-s -w $(stamp)' -o '$(DIST)'/$$name/windvane ./cmd/windvane; \
	  for file in $(DIST_FILES); do \
	    mkdir -p '$(DIST)'/$$name/$$(dirname $$file); cp -R $$file '$(DIST)'/$$name/$$file; \
	  done; \
	  (cd '$(DIST)' && chmod -R a+rX $$name && COPYFILE_DISABLE=1 tar -czf $$name.tar.gz $$name && rm -r $$name); \
	done
	cd '$(DIST)' && $(sha256) windvane_*.tar.gz > SHA256SUMS && cat SHA256SUMS

demo: build
	test/tools/install etcd kube-apiserver kube-controller-manager kubectl tofu sops
	go run ./test/demo

test:
	test/tools/install etcd kube-apiserver kube-controller-manager kubectl tofu terraform terraform-provider-null helm sops sshd ssh-keygen gpg gpgconf gitea prometheus promtool chromium
	go test -count=1 -parallel 4 -timeout 25m ./...

test-templates:
	test/tools/install tofu
	test/tools/providers
	go test -tags templates -run 'UnderMocks$$' -count=1 -parallel 2 -timeout 25m -v ./apply/machines/internal/pools

# The random scenarios of `make test`, at their full size.
SEED = 1
test-faults:
	test/tools/install etcd kube-apiserver kube-controller-manager kubectl tofu sops
	go test -run 'KilledAtRandom|InARow|NearlyFull' -count=1 -parallel 2 -timeout 90m -v ./test -seed $(SEED) -kills 200 -tofu-kills 20 -full-disks 20 -commits 2000

# These two need root. A cluster with three control planes keeps two cores busy.
test-cluster: CLUSTERS = 2
test-slow: CLUSTERS = $(shell echo $$((($$(nproc) + 1) / 2)))
test-slow: test-faults
test-cluster test-slow: test-%:
	test/tools/install etcd kube-apiserver kube-controller-manager kubectl tofu helm sops sshd ssh-keygen gitea
	go test -tags $* -run '^Test(Lab|Long)' -count=1 -parallel $(CLUSTERS) -timeout 180m ./test

BENCH = .
RUNS = 3
bench:
	test/tools/install etcd kube-apiserver kubectl kustomize tofu
	go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 120m ./test/bench -runs $(RUNS) -flux '$(abspath $(FLUX))'

apidiff:
	test/tools/apidiff

lint:
	test/tools/install golangci-lint
	.tools/bin/golangci-lint run
