package gateway

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func kubeconfig(server, user string) []byte {
	return fmt.Appendf(nil, "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}", server, user)
}

func (u user) register(name string, text []byte) {
	k, err := cluster.ParseKubeconfig(text, "")
	testenv.Must(u, err)
	testenv.Must(u, cluster.Add(u.Context(), u.env.Client, name, k, false))
}

func TestKubeconfigsThatReachOutAreRefused(t *testing.T) {
	const server = "server: 'https://127.0.0.1:1'"
	for field, text := range map[string][]byte{
		"exec":                  kubeconfig(server, "exec: {command: absent, apiVersion: client.authentication.k8s.io/v1}"),
		"auth-provider":         kubeconfig(server, "auth-provider: {name: oidc}"),
		"tokenFile":             kubeconfig(server, "tokenFile: absent"),
		"client-certificate":    kubeconfig(server, "client-certificate: absent"),
		"client-key":            kubeconfig(server, "client-key: absent"),
		"as":                    kubeconfig(server, "token: t, as: root"),
		"certificate-authority": kubeconfig(server+", certificate-authority: absent", "token: t"),
		"server":                kubeconfig("server: 'http://127.0.0.1:1'", "token: t"),
	} {
		if _, err := cluster.ParseKubeconfig(text, ""); err == nil || !strings.HasPrefix(err.Error(), `"`+field+`"`) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestTwoClusters(t *testing.T) {
	u := newAdmin(t)
	second := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute}
	second.ControlPlane.Etcd = &envtest.Etcd{Path: "../../bin/libexec/etcd"}
	second.ControlPlane.GetAPIServer().Path = "../../bin/libexec/kube-apiserver"
	second.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := second.Start()
	testenv.Must(t, err)
	stop := sync.OnceFunc(func() { testenv.Must(t, second.Stop()) })
	defer stop()
	encode := base64.StdEncoding.EncodeToString
	u.register("east", kubeconfig(fmt.Sprintf("server: %q, certificate-authority-data: %s", config.Host, encode(config.CAData)),
		fmt.Sprintf("client-certificate-data: %s, client-key-data: %s", encode(config.CertData), encode(config.KeyData))))

	east, web := u, u.named("web")
	east.cluster = "east"
	app := u.text(object("v1", "Namespace", "$NS", "") + deployment)
	east.call("403", "ApplyYaml", app) // The stored administrator lends nothing.
	admin, err := kube.NewClient(config)
	testenv.Must(t, err)
	testenv.Must(t, admin.Create(t.Context(), u.adminBinding()))
	east.eventually("200", "ApplyYaml", app)
	u.call("404", "DeploymentDetail", web)
	u.call("200", "ApplyYaml", app)
	u.call("200", "GetAppDetail", web).has("data.0.clusterName", "local").has("data.1.clusterName", "east")
	u.call("200", "ListNamespace", args{}).has("data."+u.env.Namespace, "local,east").has("data.paddock-system", "local")
	u.call("404", "GetAppDetail", u.named("absent"))
	if got, want := u.runGeneratedClient(), "200 local=500m east=500m"; got != want {
		t.Errorf("the generated client printed %q, want %q", got, want)
	}

	viewer := u
	viewer.token = u.env.User(t, "viewer", rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"get"}}).BearerToken
	viewer.eventually("200", "GetAppDetail", web)
	viewer.call("200", "GetAppDetail", web).has("data.#", "1").says(`cluster "east" refused`).says("secrets")
	viewer.call("403", "DelApp", web)

	// A proxy that drops impersonation would lend its permissions. It must not see a caller's token either.
	target, _ := url.Parse(config.Host)
	transport, err := rest.TransportFor(config)
	testenv.Must(t, err)
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		if strings.Contains(fmt.Sprint(r.In.Header), viewer.token) {
			t.Error("the caller's token was sent to another cluster")
		}
		r.SetURL(target)
		r.Out.Header = http.Header{"Content-Type": r.In.Header["Content-Type"]}
	}})
	defer proxy.Close()
	u.register("proxied", kubeconfig(fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", proxy.URL), "token: stored"))
	viewer.cluster = "proxied"
	viewer.call("500", "DeploymentDetail", web).says("ignores impersonation")
	stored, err := cluster.Connect(config)
	testenv.Must(t, err)
	sameName, err := stored.WhoAmI(t.Context())
	testenv.Must(t, err)
	sameName.Groups = nil
	member, err := cluster.NewRegistry(nil, u.env.Client).Get(t.Context(), "proxied")
	testenv.Must(t, err)
	if _, err := member.Open(cluster.WithCaller(t.Context(), cluster.Caller{User: sameName})); !strings.Contains(fmt.Sprint(err), "ignores impersonation") {
		t.Errorf("a caller with the stored credentials' name but not their groups: got %v", err)
	}
	testenv.Must(t, cluster.Remove(t.Context(), u.env.Client, "proxied"))
	viewer.call("404", "DeploymentDetail", web).says(`cluster "proxied" not found`)

	stop()
	u.call("500", "GetAppDetail", web).has("data.#", "1").says(`cluster "east" did not answer`)
	u.call("500", "getAppPodsByAppName", u.named("absent")).says(`"east"`)
	u.call("200", "DeploymentDetail", web)
	testenv.Must(t, cluster.Remove(t.Context(), u.env.Client, "east"))
	u.call("200", "GetAppDetail", web)
}

func TestEveryTransport(t *testing.T) {
	u := newAdmin(t)
	u.call("200", "ApplyYaml", u.text(deployment))
	request, method := fmt.Sprintf(`{"name": "web", "namespace": %q}`, u.env.Namespace), "kubernetes.kubernetes/DeploymentDetail"
	for want, arguments := range map[string][]string{
		"getAppPodsByAppName": {u.address, "list", "kubernetes.kubernetes"},
		"SERVING":             {u.address, "grpc.health.v1.Health/Check"},
		"token is required":   {"-d", request, u.address, method},
		"Unauthenticated":     {"-H", "authorization: Bearer wrong", "-d", request, u.address, method},
		`"cpu": "500m"`:       {"-H", "authorization: Bearer " + u.token, "-d", request, u.address, method},
	} {
		if got, err := exec.Command("../../.cache/conda/bin/grpcurl", append([]string{"-plaintext"}, arguments...)...).CombinedOutput(); !strings.Contains(string(got), want) {
			t.Errorf("grpcurl: got %.500s (%v), want %s in it", got, err, want)
		}
	}
	frame := func(message string) string { return "\x00\x00\x00\x00" + string(rune(len(message))) + message }
	for contentType, body := range map[string]string{
		"application/json":           request,
		"application/grpc-web+proto": frame("\n\x03web\x12" + string(rune(len(u.env.Namespace))) + u.env.Namespace),
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+u.address+"/"+method, strings.NewReader(body))
		testenv.Must(t, err)
		req.Header = http.Header{"Content-Type": {contentType}, "Authorization": {"Bearer " + u.token}}
		resp, err := http.DefaultClient.Do(req)
		testenv.Must(t, err)
		got, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(got), "500m") {
			t.Errorf("%s: got %.500q, %v", contentType, got, err)
		}
	}
	beyond := httptest.NewRequest(http.MethodPost, "/"+method, nil) // Its peer is not on loopback.
	if _, err := new(Gateway).identify(beyond); err == nil || !strings.Contains(err.Error(), "needs TLS") {
		t.Errorf("plain text from beyond loopback: got %v", err)
	}
}
