package deploy_test

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/testenv"
)

func TestWhatIsStoredCanBeDecoded(t *testing.T) {
	env := testenv.New(t)
	container := func(fields string) string { return `podTemplate: {spec: {containers: [{name: a, ` + fields + `}]}}` }
	for spec, valid := range map[string]bool{
		container(`resources: {limits: {cpu: "1.5e3", memory: 8589934592}}`): true,
		container(`resources: {limits: {cpu: "1e1.5"}}`):                     false,
		container(`resources: {limits: {cpu: "1e-999999999"}}`):              false,
		container(`ports: [{containerPort: 2147483648}]`):                    false,
		container(`startupProbe: {tcpSocket: {port: http}}`):                 true,
		container(`startupProbe: {tcpSocket: {port: 2147483647}}`):           true,
		container(`startupProbe: {tcpSocket: {port: 2147483648}}`):           false,
		container(`securityContext: {runAsUser: 9223372036854775808}`):       false,
		container(``) + `, shutdownTime: "2030-01-02T03:04:05.678+05:30"`:    true,
		container(``) + `, shutdownTime: "2030-01-02t03:04:05z"`:             false,
		container(``) + `, shutdownTime: "2030-01-02T03:04:05x6Z"`:           false,
		container(``) + `, shutdownTime: "2030-01-02T03:04:05+99:99"`:        false,
		container(``) + `, shutdownTime: "2030-02-30T03:04:05Z"`:             false,
	} {
		obj := object(t, env, sandbox+`, spec: {`+spec+`}`)
		err := env.Client.Create(t.Context(), obj, client.DryRunAll)
		if err == nil {
			stored, _ := json.Marshal(obj)
			err = json.Unmarshal(stored, &agentsv1.Sandbox{})
		}
		if valid && err != nil || !valid && !apierrors.IsInvalid(err) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func FuzzQuantityPattern(f *testing.F) {
	crd, err := fs.ReadFile(deploy.Manifests, "crds/agents.x-k8s.io_sandboxes.yaml")
	if err != nil {
		f.Fatal(err)
	}
	pattern := regexp.MustCompile(string(regexp.MustCompile(`pattern: (.*KMGTPE.*)`).FindSubmatch(crd)[1]))
	for _, seed := range []string{"500m", "+1.Gi", "-.5E", "1E+99", "1e1.5", "1e99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if pattern.MatchString(text) {
			if _, err := resource.ParseQuantity(text); err != nil {
				t.Errorf("%q is stored, but: %v", text, err)
			}
		}
	})
}
