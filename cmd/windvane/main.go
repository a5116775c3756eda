// Windvane holds infrastructure and Kubernetes clusters at what a Git repo says.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/windvane-dev/windvane/apply/stacks"
	"github.com/windvane-dev/windvane/cmd/windvane/internal/cli"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == cli.ApplierCommand {
		if stacks.ServeApply(os.Stdin) != nil {
			os.Exit(1)
		}
		return
	}

	// Libraries write unmasked, unstructured text to these. A panic still shows.
	stderr := os.Stderr
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		os.Stderr = null
	}
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
	controllerlog.SetLogger(logr.Discard())

	// The first signal asks for a clean stop, and the second is not caught.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdout, stderr))
}
