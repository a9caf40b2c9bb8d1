package nodes

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	media "github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/test/harness"
)

func (u user) move(name, to string) error {
	_, err := u.verbs.Move(u.ctx, u.key(name), paddockclient.MoveOptions{To: to})
	return err
}

func TestMove(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{Env: []corev1.EnvVar{{Name: "WORD", Value: "kept"}}})
	uid := u.sandbox("c").UID
	u.cli("exec", "c", "--", "sh", "-c", "echo $WORD >/tmp/file")

	if got, want := u.cli("move", "c", "--to", b.Name), "sandbox/c moved to "+b.Name; got != want {
		t.Errorf("it printed %q, want %q", got, want)
	}
	u.isOn("c", b)
	u.counts(c)

	u.cordon(other)
	u.cli("move", "c")
	u.isOn("c", a)
	u.counts(c)
	if got := u.cli("exec", "c", "--", "cat", "/tmp/file"); got != "kept" || u.sandbox("c").UID != uid {
		t.Errorf("the file holds %q, and the UID was %s and is %s", got, uid, u.sandbox("c").UID)
	}
}

func TestAMoveKeepsTheSandboxConfined(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", b, paddockclient.CreateOptions{})
	u.createCounter("neighbour", b, paddockclient.CreateOptions{})
	reachesNeighbour := func() bool {
		const connect = "import socket, sys; s = socket.socket(); s.settimeout(3); print(s.connect_ex((sys.argv[1], 8000)))"
		return u.cli("exec", "c", "--", "python3", "-c", connect, u.sandbox("neighbour").Status.PodIPs[0]) == "0"
	}
	await := func(what string, done func(*agentsv1.Sandbox) bool) {
		if _, err := kube.Wait(u.ctx, paddock.Client, u.sandbox("c"), func(sb *agentsv1.Sandbox) (bool, error) { return done(sb), nil }); err != nil {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
	if !reachesNeighbour() {
		t.Fatal("it does not reach its neighbour without a policy")
	}
	deny := &networkingv1.NetworkPolicy{Namespace: u.namespace, Name: "deny"}
	deny.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}
	u.check(paddock.Client.Create(u.ctx, deny))
	await("its confinement", func(sb *agentsv1.Sandbox) bool { return sb.Status.Confinement.Egress != nil })

	u.check(u.move("c", a.Name))
	u.check(u.move("c", b.Name))
	u.check(paddock.Client.Delete(u.ctx, deny))
	await("its condition", func(sb *agentsv1.Sandbox) bool { return sb.Is(agentsv1.SandboxConditionNetworkPolicyMissing) })
	u.refused(u.move("c", a.Name), "NetworkPolicy deny")
	u.isOn("c", b)
	u.counts(c)
	if reachesNeighbour() {
		t.Error("it reaches its neighbour now that its policy is gone")
	}
}

func TestACallDuringAMoveWaitsForIt(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})

	// With its destination down the move cannot end, and its caller is gone from the start.
	u.check(b.Stop())
	moving, err := paddockclient.Moving(u.sandbox("c"), paddockclient.MoveOptions{To: b.Name})
	u.check(err)
	u.check(paddock.Client.Update(u.ctx, moving))
	harness.Eventually(t, func() error {
		var pod corev1.Pod
		if err := paddock.Client.Get(u.ctx, u.key("c"), &pod); err != nil || pod.Spec.NodeName != b.Name {
			return fmt.Errorf("its Pod is on %q (%w)", pod.Spec.NodeName, err)
		}
		return nil
	})
	started := make(chan error)
	go func() { started <- b.Start() }()
	defer func() { u.check(<-started) }()
	u.counts(c)
}

func TestAFailedMoveLeavesTheSandboxWhereItWas(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	u.cordon(a) // As in a drain, which must not keep it from coming back.
	staysAfter := func(err error, cause string) {
		t.Helper()
		u.refused(err, cause)
		u.isOn("c", a)
		u.counts(c)
		if !u.sandbox("c").Is(paddockv1.SandboxConditionMoveFailed) {
			t.Errorf("after %v, MoveFailed is not True", err)
		}
	}
	err := u.move(c.name, "nowhere")
	if staysAfter(err, `no Paddock node named "nowhere"`); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}

	taint := func(taints string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"taints": `+taints+`}}`))
		u.check(paddock.Client.Patch(u.ctx, &corev1.Node{Name: b.Name}, patch))
	}
	taint(`[{"key": "reserved", "effect": "NoSchedule"}]`)
	err = u.move(c.name, b.Name)
	taint("null")
	staysAfter(err, "untolerated taint")

	// This node has no peer certificate, so it is given the Pod and cannot restore it.
	own, err := paddock.OwnNode()
	u.check(err)
	u.check(paddock.Cordon(own, false))
	err = u.move(c.name, own)
	u.check(paddock.Cordon(own, true))
	staysAfter(err, "cannot be restored")

	u.check(u.move(c.name, b.Name))
	u.counts(c)
	if u.sandbox("c").Is(paddockv1.SandboxConditionMoveFailed) {
		t.Error("MoveFailed is True after a move that worked")
	}
}

func TestAMovePullsItsImageByDigest(t *testing.T) {
	u := newUser(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	u.check(paddock.Expose(port))
	tag, err := name.NewTag(fmt.Sprintf("%s:%d/app", harness.HostIP, port))
	u.check(err)
	files, err := exec.Command("sh", "-c", "tar -ch /usr/bin/sleep $(ldd /usr/bin/sleep | grep -o '/[^ ]*')").Output()
	u.check(err)
	push := func(version string) {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: runtime.GOOS, Architecture: runtime.GOARCH, Author: version, RootFS: v1.RootFS{Type: "layers"}})
		u.check(err)
		image, err = mutate.AppendLayers(image, static.NewLayer(files, media.DockerUncompressedLayer))
		u.check(err)
		u.check(remote.Write(tag, image))
	}
	imageID := func() string {
		var pod corev1.Pod
		u.check(paddock.Client.Get(u.ctx, u.key("c"), &pod))
		return pod.Status.ContainerStatuses[0].ImageID
	}
	push("1")
	undo := u.cordonAllBut(a)
	_, err = u.verbs.Create(u.ctx, u.key("c"), paddockclient.CreateOptions{Image: tag.String(), Command: []string{"/usr/bin/sleep", "infinity"}})
	u.check(err)
	undo()
	before := imageID()
	push("2")
	u.check(u.move("c", b.Name))
	if u.isOn("c", b); imageID() != before {
		t.Errorf("its image was %s and is %s", before, imageID())
	}
}
