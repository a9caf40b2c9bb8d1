package compose

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/manifest"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// cluster is an API server with the controllers running. In the YAML that its methods take,
// $NS stands for the test's namespace.
type cluster struct {
	*testing.T
	*testenv.Env
	// writes counts the requests to write composites, claims and what they compose.
	writes *atomic.Int64
}

type countingTransport struct {
	http.RoundTripper
	writes *atomic.Int64
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet && strings.HasSuffix(r.Header.Get("Impersonate-User"), ":paddock-composer") {
		c.writes.Add(1)
	}
	return c.RoundTripper.RoundTrip(r)
}

func newCluster(t *testing.T) cluster { return cluster{t, testenv.New(t), &atomic.Int64{}} }

func (c cluster) run(name string, test func(cluster)) {
	c.Run(name, func(t *testing.T) { test(cluster{t, testenv.New(t), c.writes}) })
}

func (c cluster) start() (in *instances, stop func()) {
	cfg := c.ServerConfig(c)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, c.writes} })
	mgr, err := kubemanager.New(cfg, manager.Options{Logger: logr.Discard(), Controller: config.Controller{SkipNameValidation: new(true)}})
	testenv.Must(c, err)
	in, err = addControllers(mgr)
	testenv.Must(c, err)
	ctx, cancel := context.WithCancel(c.Context())
	var running wait.Group
	running.Start(func() {
		if err := mgr.Start(ctx); err != nil {
			c.Error(err)
		}
	})
	running.Start(func() { wait.UntilWithContext(ctx, c.aggregate, 100*time.Millisecond) })
	stop = func() { cancel(); running.Wait() }
	c.Cleanup(stop)
	return in, stop
}

// aggregate plays the controller manager. It is called again if it fails.
func (c cluster) aggregate(ctx context.Context) {
	var parts rbacv1.ClusterRoleList
	var role rbacv1.ClusterRole
	if c.Client.List(ctx, &parts, client.HasLabels{"paddock.dev/aggregate-to-composer"}) != nil || c.Client.Get(ctx, client.ObjectKey{Name: "paddock:composer"}, &role) != nil {
		return
	}
	role.Rules = nil
	for _, part := range parts.Items {
		role.Rules = append(role.Rules, part.Rules...)
	}
	_ = c.Client.Update(ctx, &role)
}

func (c cluster) parse(text string) []*unstructured.Unstructured {
	c.Helper()
	objects, err := manifest.Read(strings.NewReader(strings.NewReplacer("$NS", c.Namespace, "\t", " ").Replace(text)))
	testenv.Must(c, err)
	return objects
}

func (c cluster) try(obj *unstructured.Unstructured, opts ...client.ApplyOption) error {
	return c.Client.Apply(c.Context(), client.ApplyConfigurationFromUnstructured(obj), append(opts, client.FieldOwner("test"), client.ForceOwnership)...)
}

// apply applies objects, and returns the last.
func (c cluster) apply(text string) (last *unstructured.Unstructured) {
	c.Helper()
	for _, last = range c.parse(text) {
		testenv.Must(c, c.try(last))
	}
	return last
}

// edit is a merge patch, by someone other than the author of an object.
func (c cluster) edit(obj *unstructured.Unstructured, patch string) {
	c.Helper()
	testenv.Must(c, c.Client.Patch(c.Context(), obj, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func (c cluster) object(apiVersion, kind, name string) *unstructured.Unstructured {
	return c.parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: $NS}}", apiVersion, kind, name))[0]
}

// await refreshes obj until the JSON at a path, or "absent", or "gone", contains want.
func (c cluster) await(obj *unstructured.Unstructured, at, want string) {
	c.Helper()
	path, err := fieldpath.Parse(at)
	testenv.Must(c, err)
	testenv.Eventually(c, func() error {
		got := "absent"
		if err := c.Client.Get(c.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			if got = "gone"; client.IgnoreNotFound(err) != nil {
				return err
			}
		} else if value, found, _ := path.Get(obj.Object); found {
			text, _ := json.Marshal(value)
			got = string(text)
		}
		if !strings.Contains(got, want) {
			return fmt.Errorf("%s of %s is %s, want %s; its status is %v", at, obj.GetName(), got, want, obj.Object["status"])
		}
		return nil
	})
}

const ready = `"reason":"Available","status":"True","type":"Ready"`

func (c cluster) awaitStatus(obj *unstructured.Unstructured, want string) {
	c.Helper()
	c.await(obj, "status.conditions", want)
}

func (c cluster) awaitGone(obj *unstructured.Unstructured) {
	c.Helper()
	c.await(obj, "kind", "gone")
}

func (c cluster) remove(obj *unstructured.Unstructured) {
	c.Helper()
	testenv.Must(c, c.Client.Delete(c.Context(), obj))
}

func composition(kind, spec string) string {
	return `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: $NS},
		spec: {compositeTypeRef: {apiVersion: t.dev/v1, kind: ` + kind + `}, ` + spec + `}}`
}
