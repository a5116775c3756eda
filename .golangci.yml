version: "2"
run:
  timeout: 20m
  build-tags: [bench, cluster, slow, templates]
formatters:
  enable: [gofmt]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, depguard, errorlint, misspell, nilnesserr, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["${base-path}/secrets/**", "${base-path}/metrics/**", "${base-path}/templates/**", "${base-path}/gitsource/**", "${base-path}/render/spec/**", "!$test"]
          deny: &layout
            - pkg: github.com/windvane-dev/windvane
              desc: docs/architecture.md says what each package may import
        render:
          list-mode: lax
          files: ["${base-path}/render/*.go", "${base-path}/render/internal/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/render/internal
            - github.com/windvane-dev/windvane/render/spec$
            - github.com/windvane-dev/windvane/secrets$
            - github.com/windvane-dev/windvane/templates$
          deny: *layout
        fetch:
          list-mode: lax
          files: ["${base-path}/render/fetch/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/gitsource$
            - github.com/windvane-dev/windvane/render/internal
            - github.com/windvane-dev/windvane/render/spec$
          deny: *layout
        importer:
          list-mode: lax
          files: ["${base-path}/render/importer/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/render/internal
            - github.com/windvane-dev/windvane/render/spec$
            - github.com/windvane-dev/windvane/secrets$
          deny: *layout
        apply-base:
          list-mode: lax
          files: ["${base-path}/apply/*.go", "${base-path}/apply/internal/**", "${base-path}/apply/store/**", "${base-path}/apply/kubeclient/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/apply/internal/batch$
            - github.com/windvane-dev/windvane/apply/kubeclient$
            - github.com/windvane-dev/windvane/secrets$
          deny: *layout
        apply-units:
          list-mode: lax
          files: ["${base-path}/apply/kube/**", "${base-path}/apply/stacks/**", "${base-path}/apply/machines/**", "${base-path}/apply/hosts/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/apply$
            - github.com/windvane-dev/windvane/apply/hosts$
            - github.com/windvane-dev/windvane/apply/internal
            - github.com/windvane-dev/windvane/apply/kube/internal
            - github.com/windvane-dev/windvane/apply/kubeclient$
            - github.com/windvane-dev/windvane/apply/machines/internal
            - github.com/windvane-dev/windvane/apply/stacks$
            - github.com/windvane-dev/windvane/apply/store$
            - github.com/windvane-dev/windvane/render/spec$
            - github.com/windvane-dev/windvane/secrets$
            - github.com/windvane-dev/windvane/templates$
          deny: *layout
        api:
          list-mode: lax
          files: ["${base-path}/reconcile/api/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/apply$
          deny: *layout
        reconcile:
          list-mode: lax
          files: ["${base-path}/reconcile/*.go", "${base-path}/reconcile/internal/**", "!$test"]
          allow:
            - github.com/windvane-dev/windvane/apply
            - github.com/windvane-dev/windvane/gitsource
            - github.com/windvane-dev/windvane/metrics$
            - github.com/windvane-dev/windvane/reconcile/
            - github.com/windvane-dev/windvane/render
            - github.com/windvane-dev/windvane/secrets$
            - github.com/windvane-dev/windvane/templates$
          deny: *layout
