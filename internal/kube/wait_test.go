package kube_test

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// forgetful answers the first watch as a server does that no longer has its version.
type forgetful struct {
	client.WithWatch
	asked bool
}

func (f *forgetful) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	if f.asked {
		return f.WithWatch.Watch(ctx, list, opts...)
	}
	f.asked = true
	events := watch.NewRaceFreeFake()
	events.Error(&metav1.Status{Reason: metav1.StatusReasonExpired})
	return events, nil
}

func TestWait(t *testing.T) {
	env := testenv.New(t)
	ctx := t.Context()
	isDone := func(cm *corev1.ConfigMap) (bool, error) { return cm.Data["done"] != "", nil }
	finish := func(cm *corev1.ConfigMap) {
		cm.Data = map[string]string{"done": "yes"}
		testenv.Must(t, env.Client.Update(ctx, cm))
	}
	remove := func(cm *corev1.ConfigMap) { testenv.Must(t, env.Client.Delete(ctx, cm)) }
	replace := func(cm *corev1.ConfigMap) {
		remove(cm)
		testenv.Must(t, env.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: env.Meta(cm.Name), Data: map[string]string{"done": "yes"}}))
	}
	for name, tc := range map[string]struct {
		meanwhile     func(*corev1.ConfigMap)
		expired, gone bool
	}{
		"changed":          {meanwhile: finish},
		"changed-then-cut": {meanwhile: func(cm *corev1.ConfigMap) { finish(cm); remove(cm) }},
		"deleted":          {meanwhile: remove, gone: true},
		"changed-unseen":   {meanwhile: finish, expired: true},
		"deleted-unseen":   {meanwhile: remove, expired: true, gone: true},
		"replaced-unseen":  {meanwhile: replace, expired: true, gone: true},
	} {
		cm := &corev1.ConfigMap{ObjectMeta: env.Meta(name)}
		testenv.Must(t, env.Client.Create(ctx, cm))
		tc.meanwhile(cm.DeepCopy())
		got, err := kube.Wait(ctx, &forgetful{WithWatch: env.Client, asked: !tc.expired}, cm, isDone)
		if tc.gone && !apierrors.IsNotFound(err) || !tc.gone && (err != nil || got.Name != name || got.Data["done"] == "") {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}

	idle := &corev1.ConfigMap{ObjectMeta: env.Meta("idle")}
	testenv.Must(t, env.Client.Create(ctx, idle))
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := kube.Wait(cancelled, &forgetful{WithWatch: env.Client}, idle, isDone); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait returned %v", err)
	}
}

// restarting is an API server that is down until some time, and then has the object done.
type restarting struct {
	client.WithWatch
	until time.Time
	err   error
	asked int
}

func (r *restarting) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	return nil, r.err
}

func (r *restarting) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if r.asked++; time.Now().Before(r.until) {
		return r.err
	}
	list.(*corev1.ConfigMapList).Items = []corev1.ConfigMap{{Immutable: new(true)}}
	return nil
}

func TestWaitOutlastsARestart(t *testing.T) {
	env := testenv.New(t)
	synctest.Test(t, func(t *testing.T) {
		for _, tc := range []struct {
			err      error
			down     time.Duration
			survives bool
		}{
			{syscall.ECONNREFUSED, time.Minute, true},
			{apierrors.NewTooManyRequests("busy", 1), time.Minute, true},
			{syscall.ECONNREFUSED, time.Hour, false},
			{apierrors.NewUnauthorized("who?"), time.Second, false},
		} {
			api := &restarting{WithWatch: env.Client, until: time.Now().Add(tc.down), err: tc.err}
			_, err := kube.Wait(t.Context(), api, &corev1.ConfigMap{}, func(cm *corev1.ConfigMap) (bool, error) { return cm.Immutable != nil, nil })
			if tc.survives && err != nil || !tc.survives && !errors.Is(err, tc.err) || api.asked > 200 {
				t.Errorf("%v for %v: got %v after %d lists", tc.err, tc.down, err, api.asked)
			}
		}
	})
}
