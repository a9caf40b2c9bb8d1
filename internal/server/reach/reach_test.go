package reach

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

// running is a Sandbox whose Pod is this machine, as if on an ordinary kubelet.
func running() observed {
	sb := &agentsv1.Sandbox{Namespace: "ns", Name: "a", UID: "sandbox"}
	pod := &corev1.Pod{Namespace: "ns", Name: "a", UID: "pod", OwnerReferences: []metav1.OwnerReference{{Name: "a", UID: sb.UID, Controller: new(true)}}}
	pod.Spec.NodeName = "node"
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	return observed{sandbox: sb, pod: pod}
}

func podless(phase agentsv1.SandboxPhase, stalled metav1.ConditionStatus) func(*observed) {
	return func(o *observed) {
		o.pod, o.sandbox.Status.Phase, o.sandbox.Status.Conditions = nil, phase, []metav1.Condition{
			{Type: agentsv1.SandboxConditionReady.String(), Status: metav1.ConditionFalse},
			{Type: agentsv1.SandboxConditionStalled.String(), Status: stalled},
		}
	}
}

func TestDecisions(t *testing.T) {
	for name, tc := range map[string]struct {
		edit       func(*observed)
		dial, want error
	}{
		"running":             {func(*observed) {}, nil, nil},
		"gone":                {func(o *observed) { o.sandbox = nil }, nil, ErrNotFound},
		"being deleted":       {func(o *observed) { o.sandbox.DeletionTimestamp = &metav1.Time{} }, nil, ErrNotFound},
		"another of its name": {func(o *observed) { o.uid = "earlier" }, nil, ErrNotFound},
		"paused":              {func(o *observed) { o.sandbox.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }, nil, paddock.ErrPaused},
		"between Pods":        {func(o *observed) { o.pod = nil }, nil, errEarly},
		"another's Pod":       {func(o *observed) { o.pod.OwnerReferences[0].UID = "other" }, nil, errEarly},
		"Pod pending":         {func(o *observed) { o.pod.Status.Phase = corev1.PodPending }, nil, errEarly},
		"Pod terminating":     {func(o *observed) { o.pod.DeletionTimestamp = &metav1.Time{} }, nil, errEarly},
		"Pod being saved":     {func(o *observed) { paddockv1.SetPendingSnapshot(o.sandbox, "s") }, nil, errEarly},
		"Pod restoring": {func(o *observed) {
			paddockv1.SetPendingSnapshot(o.sandbox, "s")
			o.pod.Annotations = map[string]string{paddockv1.SnapshotAnnotation: "s"}
		}, nil, nil},
		"Pod about to move": {func(o *observed) {
			paddockv1.SetPendingSnapshot(o.sandbox, "s")
			o.sandbox.Annotations[paddockv1.MoveAnnotation] = paddockv1.AnyOtherNode
		}, nil, nil},
		"moving":                  {podless(agentsv1.SandboxMoving, "False"), nil, errEarly},
		"expired":                 {podless(agentsv1.SandboxExpired, "False"), nil, paddock.ErrFinished},
		"completed":               {podless(agentsv1.SandboxCompleted, "False"), nil, paddock.ErrFinished},
		"its command failed":      {podless(agentsv1.SandboxFailed, "False"), nil, paddock.ErrFinished},
		"stalled":                 {podless(agentsv1.SandboxFailed, "True"), nil, paddock.ErrNotReady},
		"unschedulable":           {podless(agentsv1.SandboxUnschedulable, "True"), nil, paddock.ErrNotReady},
		"edited since it stalled": {func(o *observed) { podless(agentsv1.SandboxFailed, "True")(o); o.sandbox.Generation++ }, nil, errEarly},
		"the node knows best":     {func(*observed) {}, nodeapi.ErrNotRunning, errEarly},
		"refused when Ready":      {func(*observed) {}, ErrRefused, ErrRefused},
		"refused before Ready":    {func(o *observed) { o.pod.Status.Conditions = nil }, ErrRefused, errEarly},
	} {
		o := running()
		tc.edit(&o)
		got := o.verdict()
		if tc.dial != nil {
			got = cmp.Or(got, o.explain(tc.dial))
		}
		if !errors.Is(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func holding(objects ...client.Object) client.WithWatch {
	return fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(append(objects, &corev1.Node{Name: "node"})...).Build()
}

func TestATrailingCacheIsWaitedFor(t *testing.T) {
	o, cache := running(), holding()
	c := &Client{cache: cache}
	// The cache catches up just after the call has found it empty.
	c.live = interceptor.NewClient(holding(o.sandbox.DeepCopy()), interceptor.Funcs{
		Get: func(ctx context.Context, live client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			defer c.changed(o.sandbox)
			return errors.Join(cache.Create(ctx, o.sandbox), cache.Create(ctx, o.pod), live.Get(ctx, key, obj))
		},
	})
	if pod, err := c.Pod(t.Context(), RefTo(o.sandbox)); err != nil || pod.UID != o.pod.UID || len(c.changes.waiting) > 0 {
		t.Errorf("got %v, %v, with %d subscriptions left", pod, err, len(c.changes.waiting))
	}
}

func TestConnectionsAreSharedUntilThePodGoes(t *testing.T) {
	var opened atomic.Int32
	closed := make(chan struct{}, 3)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, io.MultiReader(r.Body, strings.NewReader(r.Header.Get("Accept-Encoding"))))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()

	o := running()
	c := &Client{cache: holding(o.sandbox, o.pod)}
	port := netip.MustParseAddrPort(server.Listener.Addr().String()).Port()
	for range 3 {
		resp, err := (&http.Client{Transport: c.Transport(RefTo(o.sandbox), port)}).Post("http://any/", "", strings.NewReader("sent"))
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(resp.Body); string(body) != "sent" {
			t.Errorf("the server echoes %q", body)
		}
		resp.Body.Close()
	}
	c.deleted(o.pod)
	<-closed
	if opened.Load() != 1 || len(c.links.byPod) > 0 {
		t.Errorf("%d connections were opened, and %d links are left", opened.Load(), len(c.links.byPod))
	}
	if _, err := c.dial(t.Context(), RefTo(o.sandbox), endpoint{agent: true}); !errors.Is(err, paddock.ErrNoAgent) {
		t.Errorf("dialling the agent on a kubelet: %v", err)
	}
}

func TestABodyOutlastsAFailedDial(t *testing.T) {
	reader, writer := io.Pipe()
	body := &heldBody{body: reader}
	body.Close()
	body.reopen()
	go func() { _, _ = writer.Write([]byte("x")) }()
	if _, err := body.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	body.Close()
	if _, err := writer.Write([]byte("x")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing after the last Close: %v", err)
	}
}
