package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestApplyBringsDefinitionsFirst(t *testing.T) {
	u := newAdmin(t)
	text := u.text(strings.ReplaceAll(object("example.com/v1", "Widget", "w", "size: 3"), "$NS", "$NS-new") + object("v1", "Namespace", "$NS-new", "") +
		object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", `spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]}`))
	u.call("200", "ApplyYaml", text).has("dataSet.#", "3").has("dataSet.0.kind", "Widget").has("dataSet.1.namespace", "<nil>")
	if got := u.call("200", "List", u.text("{apiVersion: example.com/v1, kind: Widget}")).at("data"); !strings.Contains(got, `"size":3`) {
		t.Errorf("listed %s", got)
	}
	u.call("200", "DeleteYaml", text)
	u.call("200", "DeleteYaml", text)
}

func TestApplyReportsWhatItDid(t *testing.T) {
	u := newAdmin(t)
	first, last := object("v1", "ConfigMap", "first", "data:\n  pem: |\n    -----BEGIN X-----"), object("v1", "ConfigMap", "last", "")
	for want, bad := range map[string]string{
		"document 2":      "---\na: [",
		"metadata.name":   object("v1", "ConfigMap", `""`, ""),
		"no matches":      object("v1", "ConfigMop", "x", ""),
		"put it in quote": "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: 12}}",
		"4 MiB":           strings.Repeat("#", maxText),
		"aliases expand":  "---\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 90) + "]",
		"must be base64":  object("v1", "Secret", "s", "data: {k: hunter2!}"),
		"unknown anchor":  object("v1", "Secret", "s", "stringData: {k: *hunter2}"),
	} {
		if r := u.call("400", "ApplyYaml", u.text(first+bad)).says(want).has("dataSet.#", "0"); strings.Contains(r.at("msg"), "hunter2") {
			t.Errorf("a Secret's value is in %q", r.at("msg"))
		}
	}
	u.call("404", "Get", u.text(first))
	u.call("400", "ApplyYaml", u.text(first+object("v1", "ConfigMap", "bad", "dota: {}")+last)).says(`ConfigMap "bad"`).has("dataSet.#", "1").has("dataSet.0.name", "first")
	u.call("200", "Get", u.text(first))
	u.call("404", "Get", u.text(last))
	u.call("400", "Get", u.text(first+last))

	// In a long text writes overlap, but those to one object keep their order.
	var long strings.Builder
	for i := range 40 {
		long.WriteString(object("v1", "ConfigMap", fmt.Sprint("n", i%5), fmt.Sprintf("data: {round: r%d}", i/5)))
	}
	u.call("200", "ApplyYaml", u.text(long.String())).has("dataSet.#", "40").has("dataSet.39.name", "n4")
	if got := u.call("200", "List", u.text(last)).at("data"); strings.Count(got, `"round":"r7"`) != 5 {
		t.Errorf("listed %s", got)
	}
}

func TestReadsConvertWhatDiffers(t *testing.T) {
	u := newAdmin(t)
	pod := func(name string) string {
		return object("v1", "Pod", name+", labels: {run: web, test: $NS}", `spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: big}], `+containers+`}`)
	}
	u.call("200", "ApplyYaml", u.text(deployment+statefulSet+autoscaler+pod("a")+pod("b")+object("v1", "Pod", "unrelated, labels: {app: web}", "spec: {"+containers+"}")+
		object("v1", "Secret", "web", "stringData: {k: v}")+object("batch/v1", "Job", "once", "spec: {template: {spec: {restartPolicy: Never, "+containers+"}}}")))
	r := u.call("200", "DeploymentDetail", u.named("web")).has("deployment.spec.template.spec.containers.0.resources.limits.cpu", "500m").
		has("deployment.spec.template.spec.containers.0.readinessProbe.handler.tcpSocket.port.strVal", "http").has("deployment.spec.template.metadata.creationTimestamp", "<nil>")
	if _, err := time.Parse(time.RFC3339, r.at("deployment.metadata.creationTimestamp")); err != nil {
		t.Error(err)
	}
	u.call("200", "JobDetail", u.named("once")).has("job.metadata.name", "once")
	u.call("404", "JobDetail", u.named("web"))
	u.call("200", "ListDeployment", args{"namespace": u.env.Namespace}).has("data.items.#", "1")
	u.call("200", "GetAppByAppName", u.named("web")).has("data.statefulSet.spec.volumeClaimTemplates.0.spec.resources.requests.storage", "1536Mi")
	u.call("200", "GetAppDetail", u.named("web")).has("data.0.secret.data.k", "dg==").has("data.0.service", "<nil>").has("data.0.horizontalPodAutoscaler.spec.maxReplicas", "7")
	u.call("200", "getAppPodsByAppName", u.named("web")).has("data.0.podList.#", "2").has("data.0.storeAmount", "1.5")
	options := args{"labelSelector": "test=" + u.env.Namespace, "limit": 1, "watch": true}
	r = u.call("200", "PodList", args{"listOptions": options}).has("podList.items.#", "1").has("podList.items.0.spec.resourceClaims.0.source.resourceClaimTemplateName", "big")
	options["continue"] = r.at("podList.metadata.continue")
	u.call("200", "PodList", args{"listOptions": options}).has("podList.items.0.metadata.name", "b")
	u.call("200", "PodList", args{})
	for _, method := range []string{"DeploymentDetail", "DeleteDeployment", "DelApp", "GetAppDetail", "PauseDeployment"} {
		u.call("400", method, u.named(""))
		u.call("400", method, u.named("../web"))
	}
}
