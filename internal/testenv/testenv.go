// Package testenv gives tests a real API server with Paddock's manifests applied. There is no
// scheduler, garbage collector or node: a test plays those parts itself.
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		env := testenv.New(t)
//		env.RunControllers(t, Setup)
//		...
//	}
package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
)

// Env is one test's view of the API server that its binary shares.
type Env struct {
	// Config and Client act as an administrator.
	Config *rest.Config
	Client client.WithWatch
	// Namespace is the test's own.
	Namespace string
}

var (
	server *envtest.Environment
	start  = sync.OnceValues(startServer)
)

// Main runs the tests, and then stops the API server if one of them started it. Call it from TestMain.
func Main(m *testing.M) {
	log.SetLogger(logr.Discard())
	code := m.Run()
	if server != nil {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stopping the API server:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// New starts the API server if it is not running, and makes a fresh namespace in it.
func New(t testing.TB) *Env {
	t.Helper()
	cfg, err := start()
	if err != nil {
		t.Fatalf("starting the API server (run `make build` first): %v", err)
	}
	c, err := kube.NewClient(cfg)
	Must(t, err)
	ns := &corev1.Namespace{GenerateName: "test-"}
	Must(t, c.Create(t.Context(), ns))
	return &Env{Config: rest.CopyConfig(cfg), Client: c, Namespace: ns.Name}
}

// Key returns the key of an object in the test's namespace.
func (e *Env) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: e.Namespace, Name: name}
}

// Meta returns the metadata for a new object in the test's namespace.
func (e *Env) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: e.Namespace, Name: name}
}

func startServer() (*rest.Config, error) {
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("locating the module: %w", err)
	}
	libexec := filepath.Join(filepath.Dir(string(gomod)), "bin", "libexec")
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: filepath.Join(libexec, "etcd")}
	apiServer := env.ControlPlane.GetAPIServer()
	apiServer.Path = filepath.Join(libexec, "kube-apiserver")
	// Tests run where there is no default route to take an address from.
	apiServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	cfg, err := env.Start()
	if err != nil {
		return nil, err
	}
	server = env
	return cfg, deploy.Apply(context.Background(), cfg)
}
