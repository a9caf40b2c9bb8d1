package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	rbacv1 "k8s.io/api/rbac/v1"

	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// user calls a gateway with grpc-go and the reference's messages.
type user struct {
	*testing.T
	env                     *testenv.Env
	conn                    *grpc.ClientConn
	address, token, cluster string
}

// newAdmin starts a gateway that has just the server's permissions.
func newAdmin(t *testing.T) user {
	env := testenv.New(t)
	g, err := New(env.ServerConfig(t), auth.New(env.Client))
	testenv.Must(t, err)
	server := httptest.NewUnstartedServer(g)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	u := user{T: t, env: env, address: server.Listener.Addr().String(), token: env.User(t, "admin").BearerToken}
	u.conn, err = grpc.NewClient(u.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testenv.Must(t, err)
	t.Cleanup(func() { u.conn.Close() })
	testenv.Must(t, env.Client.Create(t.Context(), u.adminBinding()))
	u.eventually("200", "ListDeployment", args{})
	return u
}

func (u user) adminBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		Name:     u.env.Namespace,
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: u.env.Namespace, Name: "admin"}},
	}
}

type args map[string]any

func (u user) named(name string) args { return args{"name": name, "namespace": u.env.Namespace} }

// text puts the test's namespace for $NS.
func (u user) text(yaml string) args {
	return args{"yamlString": strings.ReplaceAll(yaml, "$NS", u.env.Namespace)}
}

type reply struct {
	*testing.T
	value any
}

func (u user) try(method string, in args) reply {
	u.Helper()
	file, err := reference()
	testenv.Must(u, err)
	rpc := file.Services().Get(0).Methods().ByName(protoreflect.Name(method))
	request, response := dynamicpb.NewMessage(rpc.Input()), dynamicpb.NewMessage(rpc.Output())
	text, err := json.Marshal(in)
	testenv.Must(u, err)
	testenv.Must(u, protojson.Unmarshal(text, request))
	ctx := metadata.AppendToOutgoingContext(u.Context(), "authorization", "Bearer "+u.token, "x-cluster", u.cluster)
	testenv.Must(u, u.conn.Invoke(ctx, "/kubernetes.kubernetes/"+method, request, response))
	r := reply{T: u.T}
	testenv.Must(u, json.Unmarshal([]byte(protojson.Format(response)), &r.value))
	return r
}

func (u user) call(code, method string, in args) reply {
	u.Helper()
	r := u.try(method, in)
	if r.at("code") != code {
		u.Fatalf("%s: got code %s (%.400s), want %s", method, r.at("code"), r.at("msg"), code)
	}
	return r
}

// eventually waits for a new permission to reach the authorizer.
func (u user) eventually(code, method string, in args) {
	u.Helper()
	testenv.Eventually(u, func() error {
		if r := u.try(method, in); r.at("code") != code {
			return fmt.Errorf("%s: %v", method, r.value)
		}
		return nil
	})
}

// at returns the value at a dotted path, in which "#" is a list's length.
func (r reply) at(path string) string {
	value := r.value
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		fields, _ := value.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else if value = fields[step]; step == "#" {
			value = len(list)
		}
	}
	return fmt.Sprint(value)
}

func (r reply) has(path, want string) reply {
	r.Helper()
	if got := r.at(path); got != want {
		r.Errorf("%s: got %.400s, want %s", path, got, want)
	}
	return r
}

func (r reply) says(want string) reply {
	r.Helper()
	if !strings.Contains(r.at("msg"), want) {
		r.Errorf("got msg %q, want %q in it", r.at("msg"), want)
	}
	return r
}

// object returns a document that begins with the given kind and metadata.
func object(version, kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {namespace: $NS, name: %s}\n%s\n", version, kind, metadata, rest)
}

const (
	containers = `containers: [{name: c, image: i, resources: {limits: {cpu: 500m}}, readinessProbe: {tcpSocket: {port: http}}}]`
	template   = `selector: {matchLabels: {run: web}}, template: {metadata: {labels: {run: web}}, spec: {` + containers + `}}`
	claim      = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1536Mi}}}`
	managed    = `, labels: {cloud.sealos.io/app-deploy-manager: web}`
)

var (
	deployment  = object("apps/v1", "Deployment", "web", `spec: {replicas: 3, `+template+`}`)
	statefulSet = object("apps/v1", "StatefulSet", "web", `spec: {replicas: 2, updateStrategy: {type: OnDelete}, volumeClaimTemplates: [{metadata: {name: data}, `+claim+`}], `+template+`}`)
	autoscaler  = object("autoscaling/v2", "HorizontalPodAutoscaler", "scaler, labels: {a: b}", `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 7,
  behavior: {scaleDown: {stabilizationWindowSeconds: 17}}, metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 60}}}]}`)
)
