package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	longestEvent = 1024
	// newsLife is how long a cluster keeps an Event by default.
	newsLife = time.Hour
)

// news is the last text on a subject, and when it last came up.
type news struct {
	text string
	at   time.Time
}

// isNews reports whether a text differs from the last one on a subject.
func (c *Cluster) isNews(subject, text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.news[subject].text
	c.news[subject] = news{text, time.Now()}
	return last != text
}

func (p *AppPlan) log(format string, args ...any) {
	if p.app.Log != nil {
		p.app.Log(p.mask.Text(fmt.Sprintf(format, args...)))
	}
}

func (p *AppPlan) waiting(format string, args ...any) {
	if p.app.Waiting != nil {
		p.app.Waiting(p.conceal(fmt.Errorf(format, args...)).Error())
	}
}

// failed makes an error safe to show, and tells of it once, however often it recurs.
func (p *AppPlan) failed(ctx context.Context, err error) error {
	err = p.conceal(err)
	if !p.app.Preview && ctx.Err() == nil && !errors.Is(err, apply.ErrPlanAgain) {
		p.announce(ctx, corev1.EventTypeWarning, "Failed", err.Error())
	}
	return err
}

// announce tells the app's log, and the cluster by an Event in the app's namespace.
func (p *AppPlan) announce(ctx context.Context, kind, reason, text string) {
	if !p.cluster.isNews(p.app.ID, text) && kind == corev1.EventTypeWarning {
		return
	}
	p.log("%s", text)
	text, now := p.mask.Text(text), metav1.Now()
	for _, namespace := range []string{cmp.Or(p.settings.Namespace, systemNamespace), systemNamespace} {
		err := p.cluster.client.Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%s.%x", p.app.Name, now.UnixNano())},
			InvolvedObject: corev1.ObjectReference{APIVersion: spec.APIVersion, Kind: "App", Namespace: namespace, Name: p.app.Name},
			Type:           kind, Reason: reason, Message: strings.ToValidUTF8(text[:min(len(text), longestEvent)], ""),
			Source: corev1.EventSource{Component: fieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
		// An Event that is lost fails nothing: status has the same.
		if !apierrors.IsNotFound(err) {
			return
		}
	}
}
