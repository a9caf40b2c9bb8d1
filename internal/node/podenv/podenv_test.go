package podenv

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func input(t *testing.T, container string) Input {
	t.Helper()
	pod := &corev1.Pod{
		Namespace: "team", Name: "box", Labels: map[string]string{"app": "demo"},
		Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main"}}},
	}
	testenv.Must(t, yaml.UnmarshalStrict([]byte(container), &pod.Spec.Containers[0]))
	return Input{
		Pod: pod, Container: &pod.Spec.Containers[0], PodIP: "192.0.2.2", HostIP: "192.0.2.1",
		Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4")},
	}
}

func TestEnvironment(t *testing.T) {
	existing := objects{
		{configMap, "c"}: {"A": "config", "B": "$(A)"},
		{secret, "s"}:    {"A": "secret"},
		{secret, "nul"}:  {"A": "a\x00b"},
	}
	for name, tt := range map[string]struct {
		container string
		image     []string
		want      []string
		wantErr   string
	}{
		"later sources win": {
			container: `{envFrom: [configMapRef: {name: c}, secretRef: {name: s}, {prefix: P_, secretRef: {name: s}}], env: [{name: P_A, value: env}]}`,
			image:     []string{"A=image", "C=x=y"},
			want:      []string{"A=secret", "B=$(A)", "C=x=y", "P_A=env"},
		},
		"expansion sees only what came before, and not the image": {
			container: `{env: [{name: A, value: "1"}, {name: B, value: "$(A)$(C)$(I)"}, {name: C, value: ""}, {name: A, value: "$(A)2"}]}`,
			image:     []string{"I=i"},
			want:      []string{"A=12", "B=1$(C)$(I)", "C=", "I=i"},
		},
		"fields": {
			container: `{env: [
				{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}},
				{name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
				{name: C, valueFrom: {fieldRef: {fieldPath: status.podIP}}},
				{name: D, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}]}`,
			want: []string{"A=demo", "B=node", "C=192.0.2.2", "D=192.0.2.1"},
		},
		"resources": {
			container: `{resources: {limits: {memory: 1Gi}}, env: [
				{name: A, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}},
				{name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
				{name: C, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]}`,
			want: []string{"A=1024", "B=4", "C=0"},
		},
		"optional": {
			container: `{envFrom: [secretRef: {name: x, optional: true}], env: [
				{name: A, valueFrom: {configMapKeyRef: {name: c, key: x, optional: true}}},
				{name: B, valueFrom: {secretKeyRef: {name: x, key: A, optional: true}}}]}`,
			image: []string{"A=image"},
			want:  []string{"A=image"},
		},
		"missing object": {container: `{envFrom: [secretRef: {name: c}]}`, wantErr: `envFrom: Secret "c" not found`},
		"missing key":    {container: `{env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: x}}}]}`, wantErr: `env A: ConfigMap "c" has no key "x"`},
		"NUL":            {container: `{envFrom: [secretRef: {name: nul}]}`, wantErr: "env A: the value holds a NUL"},
		"file":           {container: `{env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]}`, wantErr: "env A: valueFrom supports only"},
	} {
		t.Run(name, func(t *testing.T) {
			in := input(t, tt.container)
			in.ImageEnv = tt.image
			before := in.Pod.DeepCopy()
			got, err := environment(in, existing)
			if (err != nil) != (tt.wantErr != "") || err != nil && !strings.HasPrefix(err.Error(), tt.wantErr) {
				t.Fatalf("error = %v, want %q", err, tt.wantErr)
			}
			if diff := cmp.Diff(tt.want, got) + cmp.Diff(before, in.Pod); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestServiceLinks(t *testing.T) {
	service := func(namespace, name, ip string) corev1.Service {
		return corev1.Service{
			Namespace: namespace, Name: name,
			Spec: corev1.ServiceSpec{ClusterIP: ip, Ports: []corev1.ServicePort{{Name: "a-b", Port: 443}}},
		}
	}
	in := input(t, `{}`)
	in.Services = []corev1.Service{
		service("default", "kubernetes", "192.0.2.10"), service("default", "other", "192.0.2.11"),
		service("team", "my-db", "192.0.2.12"), service("team", "headless", "None"),
	}
	api := []string{
		"KUBERNETES_PORT=tcp://192.0.2.10:443", "KUBERNETES_PORT_443_TCP=tcp://192.0.2.10:443",
		"KUBERNETES_PORT_443_TCP_ADDR=192.0.2.10", "KUBERNETES_PORT_443_TCP_PORT=443", "KUBERNETES_PORT_443_TCP_PROTO=tcp",
		"KUBERNETES_SERVICE_HOST=192.0.2.10", "KUBERNETES_SERVICE_PORT=443", "KUBERNETES_SERVICE_PORT_A_B=443",
	}
	db := strings.Fields(strings.NewReplacer("KUBERNETES", "MY_DB", ".10", ".12").Replace(strings.Join(api, " ")))
	for enabled, want := range map[bool][]string{false: api, true: slices.Concat(api, db)} {
		in.Pod.Spec.EnableServiceLinks = &enabled
		got, err := Resolve(t.Context(), nil, in) // A nil reader shows that nothing is read.
		testenv.Must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

// slowAuthorizer refuses the first requests, as the Node authorizer may.
type slowAuthorizer struct {
	client.Reader
	refusals, calls int
}

func (s *slowAuthorizer) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if _, ok := obj.(*corev1.Secret); ok {
		if s.calls++; s.calls <= s.refusals {
			return apierrors.NewForbidden(corev1.Resource("secrets"), key.Name, errors.New("no relationship found"))
		}
	}
	return s.Reader.Get(ctx, key, obj)
}

func TestResolveReadsEachObjectOnce(t *testing.T) {
	env := testenv.New(t)
	testenv.Must(t, env.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: env.Meta("s"), StringData: map[string]string{"A": "1"}}))
	testenv.Must(t, env.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: env.Meta("empty")}))
	in := input(t, `{
		envFrom: [secretRef: {name: s}, configMapRef: {name: empty}, configMapRef: {name: absent, optional: true}],
		env: [{name: B, valueFrom: {secretKeyRef: {name: s, key: A}}}]}`)
	in.Pod.Namespace = env.Namespace
	reader := &slowAuthorizer{Reader: env.Client, refusals: 2}
	got, err := Resolve(t.Context(), reader, in)
	if !slices.Equal(got, []string{"A=1", "B=1"}) || reader.calls != 3 {
		t.Errorf("got %q, %v after %d calls", got, err, reader.calls)
	}
}

func TestCommand(t *testing.T) {
	for container, want := range map[string][]string{
		`{}`:                                 {"entry", "$(A)"},
		`{args: ["$(A)"]}`:                   {"entry", "a"},
		`{command: ["$(A)"]}`:                {"a"},
		`{command: [run], args: ["$$(A)x"]}`: {"run", "$(A)x"},
	} {
		if got, _ := Command(input(t, container).Container, []string{"entry"}, []string{"$(A)"}, []string{"A=a"}); !slices.Equal(got, want) {
			t.Errorf("%s gave %q", container, got)
		}
	}
}

func TestExpand(t *testing.T) {
	env := []string{"A=a", "LOOP=$(A)", "EMPTY="}
	for text, want := range map[string]string{
		"$(A)-$(A)": "a-a", "$(LOOP)": "$(A)", "$(EMPTY)": "", "$(X)": "$(X)", "$$(A)": "$(A)", "$$$(A)": "$a",
		"$A ${A} $": "$A ${A} $", "$(A": "$(A", "$()": "$()", "$(X$(A))": "$(X$(A))", "$(X $$": "$(X $",
	} {
		if got, _ := Expand(text, env); got != want {
			t.Errorf("Expand(%q) = %q, want %q", text, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[$()A]*`).Draw(t, "text")
		if got, _ := Expand(strings.ReplaceAll(text, "$", "$$"), env); got != text {
			t.Fatalf("escaped %q came back as %q", text, got)
		}
	})
}

func TestExpansionIsBounded(t *testing.T) {
	doubling := "{env: [{name: A, value: aa}" + strings.Repeat(`, {name: A, value: "$(A)$(A)"}`, 60) + "]}"
	if _, err := environment(input(t, doubling), nil); !errors.Is(err, errTooLarge) {
		t.Errorf("variables that double got %v", err)
	}
	env := []string{"A=" + strings.Repeat("a", maxBytes/2)}
	for last, want := range map[string]error{"$(A)": nil, "$(A)!": errTooLarge, strings.Repeat("$(A)", 100_000): errTooLarge} {
		if _, err := Command(&corev1.Container{Args: []string{"$(A)", last}}, nil, nil, env); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", last, err, want)
		}
	}
}
