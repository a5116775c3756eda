package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const longestPause = 2 * time.Second

var errTimeout = errors.New("timed out")

// as reads an object as a type. A field of another shape is left at its zero value.
func as[T any](object *unstructured.Unstructured) (typed T) {
	encoded, _ := json.Marshal(object.Object) // it is decoded JSON
	_ = json.Unmarshal(encoded, &typed)
	return typed
}

// condition has what the conditions of all kinds have in common.
type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

// conditionOf returns the zero value if there is none of the type.
func conditionOf(live *unstructured.Unstructured, kind string) condition {
	type object struct {
		Status struct {
			ObservedGeneration int64       `json:"observedGeneration"`
			Conditions         []condition `json:"conditions"`
		} `json:"status"`
	}
	reported := as[object](live).Status
	for _, c := range reported.Conditions {
		if c.Type == kind {
			c.ObservedGeneration = cmp.Or(c.ObservedGeneration, reported.ObservedGeneration)
			return c
		}
	}
	return condition{}
}

// settle notes that an object is as it should be, in the state given.
func (p *AppPlan) settle(t *target, live *unstructured.Unstructured) {
	t.UID, t.ResourceVersion, t.Stamp, t.settled = string(live.GetUID()), live.GetResourceVersion(), stampOf(live), true
	if t.ConfigMark = podAnnotation(live, configAnnotation); t.autoscaled {
		t.ResourceVersion = ""
	}
	p.cluster.see(t.ID, live)
	if t.outgoing != nil {
		// A run may wait long for its app's health, beside a thousand others.
		p.senders[t.Implied].forget(t.outgoing)
	}
	t.assess(live)
	if t.ID.Is("StatefulSet") && t.changed() && len(templatesOf(live)) > 0 {
		// Its claims are yet to be looked at.
		t.Healthy = false
	}
}

// assess reports whether the object has failed for good.
func (t *target) assess(live *unstructured.Unstructured) (failed bool) {
	if t.Condition != "" {
		c := conditionOf(live, t.Condition)
		current := c.ObservedGeneration == 0 || c.ObservedGeneration == live.GetGeneration()
		t.Healthy, t.status = c.Status == "True" && current, "its condition "+t.Condition+" is "+cmp.Or(c.Status, "not set")+prefixed(": ", c.Reason)+prefixed(": ", c.Message)
		if !current {
			t.status = "its controller has not seen this change yet"
		}
		return false
	}
	if suspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend"); t.ID.Is("Job") {
		// To kstatus, a Job is healthy once it has started.
		done, failure := outcome(live)
		t.Healthy, t.status = done && failure == "" || suspended, cmp.Or(failure, "it has not finished")
		return failure != ""
	}
	result, err := status.Compute(live)
	if err != nil {
		t.Healthy, t.status = false, err.Error()+". Name its condition under the App's health"
		return false
	}
	t.Healthy, t.status = result.Status == status.CurrentStatus, result.Message
	if t.ID.Is("PersistentVolumeClaim") && resizing(as[corev1.PersistentVolumeClaim](live)) != "" {
		t.Healthy = false
	}
	if t.ID.Is("Pod") {
		// To kstatus, a Pod that has failed is healthy, and one that waits 15 s for a node has failed.
		if _, failure := outcome(live); failure != "" {
			t.Healthy, t.status = false, failure
			return true
		} else if conditionOf(live, "PodScheduled").Status == "False" {
			return false
		}
	}
	return result.Status == status.FailedStatus
}

// poll calls done, ever less often, until it is true or the app's time is up. Slow
// is set once the wait is worth explaining.
func (p *AppPlan) poll(ctx context.Context, done func(slow bool) (bool, error)) error {
	began := time.Now()
	deadline := began.Add(p.settings.Timeout)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		if finished, err := done(time.Since(began) > longestPause); finished || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errTimeout
		}
		p.leaveRoom()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

// await waits for the objects to be healthy. It leaves their recorded versions
// alone: it has not compared what it reads.
func (p *AppPlan) await(ctx context.Context, targets []*target) error {
	done := func(t *target) bool { return t.Healthy || t.drift != nil }
	pending := slices.DeleteFunc(slices.Clone(targets), done)
	err := p.poll(ctx, func(slow bool) (bool, error) {
		err := each(pending, func(t *target) error { return p.check(ctx, t, slow) })
		pending = slices.DeleteFunc(pending, done)
		if i := slices.IndexFunc(pending, func(t *target) bool { return t.trouble != "" }); i >= 0 && slow {
			p.waiting("waits for %s: %s", pending[i].ID, pending[i].trouble)
		}
		if len(pending) > 0 && slow && p.app.Progress != nil {
			p.app.Progress(p.conceal(fmt.Errorf("%d of %d healthy; %s: %s", len(targets)-len(pending), len(targets), pending[0].ID, pending[0].status)).Error())
		}
		return len(pending) == 0, err
	})
	if !errors.Is(err, errTimeout) {
		return err
	}
	return each(pending, func(t *target) error {
		if err := p.check(ctx, t, true); err != nil || t.Healthy {
			return err
		}
		err := fmt.Errorf("not healthy after %s: %s%s. Look at it with `kubectl describe`, or raise the App's timeout", p.settings.Timeout, t.status, prefixed(": ", t.trouble))
		if t.live != nil {
			err = verdict{err}
		}
		return t.fail(err)
	})
}

// check looks at an object once. With explain it also asks why it is not healthy.
// It leaves t.live nil if the object, or its volumes, cannot be read.
func (p *AppPlan) check(ctx context.Context, t *target, explain bool) error {
	live, err := get(ctx, p.api, entryFor(t.Object))
	if t.live, t.trouble = nil, ""; isAbsent(err) && expires(t.Object) {
		t.Healthy = true
		return nil
	} else if err != nil {
		t.status = err.Error()
		return nil
	}
	t.live = live
	failed := t.assess(live)
	if t.Condition == "" && (t.ID.Is("PersistentVolumeClaim") || t.ID.Is("StatefulSet") && t.Healthy) {
		trouble, err := p.volumeTrouble(ctx, t, live)
		if t.Healthy = trouble == "" && err == nil; trouble != t.status {
			t.trouble = trouble
		}
		if err != nil {
			t.live, t.trouble = nil, strings.TrimPrefix(t.trouble+": "+err.Error(), ": ")
		}
	} else if !t.Healthy && (explain || failed) {
		t.trouble = p.podTrouble(ctx, live)
		p.unstick(ctx, live)
	}
	if failed {
		return t.fail(verdict{fmt.Errorf("it failed: %s%s", t.status, prefixed(": ", t.trouble))})
	}
	return nil
}
