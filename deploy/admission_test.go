package deploy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	sandbox  = `apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox`
	snapshot = `apiVersion: paddock.dev/v1alpha1, kind: SandboxSnapshot`
	podSpec  = `spec: {restartPolicy: Never, containers: [{name: c, image: i}]}`
	source   = `source: {sandboxUID: s, nodeName: one, podUID: p}`
)

func object(t *testing.T, env *testenv.Env, manifest string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	testenv.Must(t, yaml.Unmarshal([]byte("{"+manifest+"}"), obj))
	obj.SetNamespace(env.Namespace)
	if obj.GetName() == "" {
		obj.SetGenerateName("x-")
	}
	return obj
}

func connect(t *testing.T, cfg *rest.Config) client.Client {
	t.Helper()
	c, err := kube.NewClient(cfg)
	testenv.Must(t, err)
	return c
}

func merge(t *testing.T, patch string) client.Patch {
	t.Helper()
	var doc any
	testenv.Must(t, yaml.Unmarshal([]byte(patch), &doc))
	data, err := json.Marshal(doc)
	testenv.Must(t, err)
	return client.RawPatch(types.MergePatchType, data)
}

// expect waits until a write is refused with a message, or is accepted if that is "". Policies
// and roles take a moment to come into force.
func expect(t *testing.T, what, refusal string, write func() error) {
	t.Helper()
	testenv.Eventually(t, func() error {
		err := write()
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			return fmt.Errorf("%s: got %q, want refusal %q", what, fmt.Sprint(err), refusal)
		}
		return nil
	})
}

func tenant(t *testing.T, env *testenv.Env) client.Client {
	all := []string{"*"}
	return connect(t, env.User(t, "tenant",
		rbacv1.PolicyRule{APIGroups: all, Verbs: []string{"create", "patch", "bind"}, Resources: []string{
			"sandboxes", "sandboxsnapshots", "sandboxtemplates", "pods", "podtemplates", "jobs", "cronjobs", "deployments",
		}},
		rbacv1.PolicyRule{APIGroups: all, Verbs: []string{"create"}, Resources: []string{"sandboxes/snapshot"}, ResourceNames: []string{"mine"}},
		rbacv1.PolicyRule{APIGroups: all, Verbs: []string{"use"}, Resources: []string{"sandboxsnapshots"}, ResourceNames: []string{"mine"}},
	))
}

func TestNamingASnapshotNeedsUse(t *testing.T) {
	env := testenv.New(t)
	c := tenant(t, env)
	const template = `metadata: {labels: {a: b}, annotations: {paddock.dev/snapshot: NAME}}, ` + podSpec
	for _, manifest := range []string{
		sandbox + `, metadata: {annotations: {paddock.dev/pending-snapshot: NAME}}, spec: {podTemplate: {` + podSpec + `}}`,
		sandbox + `, spec: {podTemplate: {` + template + `}}`,
		`apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxTemplate, spec: {podTemplate: {` + template + `}}`,
		`apiVersion: v1, kind: Pod, ` + template,
		`apiVersion: v1, kind: PodTemplate, template: {` + template + `}`,
		`apiVersion: batch/v1, kind: Job, spec: {template: {` + template + `}}`,
		`apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: {template: {` + template + `}}}}`,
		`apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}}, template: {` + strings.Replace(template, "Never", "Always", 1) + `}}`,
	} {
		for _, tc := range [][2]string{{"theirs", "use sandboxsnapshots named theirs"}, {"mine", ""}} {
			expect(t, manifest, tc[1], func() error {
				return c.Create(t.Context(), object(t, env, strings.ReplaceAll(manifest, "NAME", tc[0])), client.DryRunAll)
			})
		}
	}

	pod := object(t, env, `apiVersion: v1, kind: Pod, `+strings.ReplaceAll(template, "NAME", "theirs"))
	testenv.Must(t, env.Client.Create(t.Context(), pod))
	for patch, refusal := range map[string]string{
		`metadata: {labels: {c: d}}`:                             "",
		`metadata: {annotations: {paddock.dev/snapshot: other}}`: "named other",
	} {
		expect(t, patch, refusal, func() error { return c.Patch(t.Context(), pod.DeepCopy(), merge(t, patch), client.DryRunAll) })
	}
}

func TestCapturingNeedsTheVerb(t *testing.T) {
	env := testenv.New(t)
	c := tenant(t, env)
	for _, tc := range [][2]string{
		{`sandboxName: theirs`, "sandboxes/snapshot for theirs"},
		{`sandboxName: mine, purpose: Pause`, "sandboxes/pause"},
		{`sandboxName: mine, purpose: Fork, fork: {count: 1}`, "sandboxes/fork"},
		{`sandboxName: mine, ` + source, "for Paddock to fill in"},
		{`sandboxName: mine`, ""},
	} {
		expect(t, tc[0], tc[1], func() error {
			return c.Create(t.Context(), object(t, env, snapshot+`, spec: {`+tc[0]+`}`), client.DryRunAll)
		})
	}
	snap := object(t, env, snapshot+`, spec: {sandboxName: mine}`)
	testenv.Must(t, c.Create(t.Context(), snap))
	expect(t, "filling in", "for Paddock to fill in", func() error {
		return c.Patch(t.Context(), snap, merge(t, `spec: {`+source+`}`), client.DryRunAll)
	})
}

func TestANodeReportsOnlyOnItsOwnSnapshots(t *testing.T) {
	env := testenv.New(t)
	snap := object(t, env, snapshot+`, spec: {sandboxName: a, `+source+`}`)
	testenv.Must(t, env.Client.Create(t.Context(), snap))
	for node, refusal := range map[string]string{"one": "", "two": "only on the snapshots that it holds"} {
		c := connect(t, env.As("system:node:"+node, "system:nodes", "paddock:nodes"))
		expect(t, node, refusal, func() error {
			return c.Status().Update(t.Context(), snap.DeepCopy(), client.DryRunAll)
		})
	}
}

func TestACopyIsAssignedByPaddockAndReportedByItsNode(t *testing.T) {
	env := testenv.New(t)
	snap := object(t, env, snapshot+`, metadata: {labels: {two.node.paddock.dev/copy: "true"}}, spec: {sandboxName: mine, `+source+`}`)
	testenv.Must(t, env.Client.Create(t.Context(), snap))
	testenv.Must(t, env.Client.Status().Patch(t.Context(), snap, merge(t, `status: {copies: [one], runtime: r}`)))

	user := tenant(t, env)
	for labels, refusal := range map[string]string{
		`a: b`:                                "",
		`three.node.paddock.dev/copy: "true"`: "for Paddock to set",
		`two.node.paddock.dev/copy: "false"`:  "for Paddock to set",
		`two.node.paddock.dev/copy: null`:     "for Paddock to set",
	} {
		expect(t, labels, refusal, func() error {
			return user.Patch(t.Context(), snap.DeepCopy(), merge(t, `metadata: {labels: {`+labels+`}}`), client.DryRunAll)
		})
	}
	for _, tc := range []struct{ node, status, refusal string }{
		{"two", `copies: [one, two], runtime: r`, ""},
		{"two", `copies: [two], runtime: r`, "only its own"},
		{"two", `copies: [one], runtime: other`, "only its own"},
		{"two", `copies: [one]`, "only its own"},
		{"two", `copies: [one], runtime: r, sizeBytes: 1`, "only its own"},
		{"one", `runtime: r, sizeBytes: 1`, ""},
		{"one", `copies: [one, two], runtime: r`, "only its own"},
		{"three", `copies: [one, three], runtime: r`, "only on the snapshots that it holds"},
	} {
		c := connect(t, env.As("system:node:"+tc.node, "system:nodes", "paddock:nodes"))
		expect(t, tc.node+" "+tc.status, tc.refusal, func() error {
			update := snap.DeepCopy()
			update.Object["status"] = object(t, env, snapshot+`, status: {`+tc.status+`}`).Object["status"]
			return c.Status().Update(t.Context(), update, client.DryRunAll)
		})
	}
}

func TestPodStatusCannotNameASnapshot(t *testing.T) {
	env := testenv.New(t)
	pod := object(t, env, `apiVersion: v1, kind: Pod, `+podSpec)
	testenv.Must(t, env.Client.Create(t.Context(), pod))
	for patch, refusal := range map[string]string{
		`status: {message: m}`: "",
		`metadata: {annotations: {paddock.dev/snapshot: other}}`: "may not change the snapshot",
	} {
		expect(t, patch, refusal, func() error {
			return env.Client.Status().Patch(t.Context(), pod.DeepCopy(), merge(t, patch), client.DryRunAll)
		})
	}
}

func TestSchemaRules(t *testing.T) {
	env := testenv.New(t)
	const (
		pod  = `podTemplate: {` + podSpec + `}`
		data = `{metadata: {name: data}, spec: {}}`
	)
	for _, tc := range []struct{ manifest, patch, refusal string }{
		{manifest: sandbox + `, metadata: {name: ` + strings.Repeat("a", 64) + `}, spec: {service: true, ` + pod + `}`, refusal: "at most 63"},
		{manifest: sandbox + `, metadata: {name: ` + strings.Repeat("a", 64) + `}, spec: {` + pod + `}`},
		{manifest: sandbox + `, spec: {volumeClaimTemplates: [{spec: {}}], ` + pod + `}`, refusal: "metadata.name is required"},
		{manifest: sandbox + `, spec: {volumeClaimTemplates: [` + data + `,` + data + `], ` + pod + `}`, refusal: "unique names"},
		{sandbox + `, spec: {` + pod + `}`, `spec: {volumeClaimTemplates: [` + data + `]}`, "immutable"},
		{sandbox + `, spec: {volumeClaimTemplates: [` + data + `], ` + pod + `}`, `spec: {volumeClaimTemplates: null}`, "immutable"},
		{sandbox + `, spec: {volumeClaimTemplates: [` + data + `], ` + pod + `}`, `spec: {operatingMode: Suspended}`, ""},
		{manifest: snapshot + `, spec: {sandboxName: a, purpose: Fork}`, refusal: "fork must be set"},
		{snapshot + `, spec: {sandboxName: a}`, `spec: {sandboxName: b}`, "immutable"},
		{snapshot + `, spec: {sandboxName: a, purpose: Fork, fork: {count: 1}}`, `spec: {fork: {count: 2}}`, "immutable"},
		{snapshot + `, spec: {sandboxName: a}`, `spec: {` + source + `}`, ""},
		{snapshot + `, spec: {sandboxName: a, ` + source + `}`, `spec: {source: {podUID: q}}`, "immutable"},
		{snapshot + `, spec: {sandboxName: a, ` + source + `}`, `spec: {source: null}`, "immutable"},
	} {
		expect(t, tc.manifest+" "+tc.patch, tc.refusal, func() error {
			obj := object(t, env, tc.manifest)
			if err := env.Client.Create(t.Context(), obj); err != nil || tc.patch == "" {
				return err
			}
			return env.Client.Patch(t.Context(), obj, merge(t, tc.patch))
		})
	}
}

func TestTheServerWritesOnlyTheSecretsAndConfigMapsOfBuilds(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	c := connect(t, env.ServerConfig(t))
	const (
		refused   = "only the ConfigMaps and Secrets of template builds"
		login     = `, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}`
		variables = `, type: paddock.dev/build-env`
	)
	of := func(kind, name, build string) string {
		return fmt.Sprintf(`kind: %s, metadata: {name: %s, labels: {paddock.dev/e2b-build: %q}}`, kind, name, build)
	}
	for manifest, refusal := range map[string]string{
		of("ConfigMap", "e2b-build-1", "1"):              "",
		of("Secret", "e2b-build-1", "1") + login:         "",
		of("Secret", "e2b-build-1-env", "1") + variables: "",
		`kind: ConfigMap, metadata: {name: e2b-build-2}`: refused,
		of("ConfigMap", "other", "1"):                    refused,
		`kind: Secret, metadata: {name: other}` + login:  refused,
		`kind: Secret, metadata: {name: e2b-token-key}`:  refused,
		of("Secret", "e2b-build-2", "2"):                 refused,
		of("Secret", "e2b-build-2-env", "2"):             refused,
		of("Secret", "e2b-build-3", "3") + variables:     refused,
	} {
		obj := object(t, env, `apiVersion: v1, `+manifest)
		unless := refusal
		if obj.GetKind() == "ConfigMap" {
			unless = "cannot" // RBAC lets it only delete those.
		}
		expect(t, "creating "+manifest, unless, func() error { return c.Create(ctx, obj.DeepCopy(), client.DryRunAll) })
		testenv.Must(t, env.Client.Create(ctx, obj))
		expect(t, "patching "+manifest, unless, func() error { return c.Patch(ctx, obj.DeepCopy(), merge(t, `{}`)) })
		expect(t, "deleting "+manifest, refusal, func() error { return c.Delete(ctx, obj, client.DryRunAll) })
	}
}

func TestABuildGivesItsAuthorNoRights(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	const build = `apiVersion: paddock.dev/v1alpha1, kind: TemplateBuild, spec: {template: web}`
	rights := []string{
		"create sandboxes", "delete sandboxes", "create pods/exec", "create sandboxes/snapshot",
		"use sandboxsnapshots", "delete sandboxsnapshots", "create sandboxtemplates", "patch sandboxtemplates",
	}
	for i, lacking := range append([]string{""}, rights...) {
		rules := []rbacv1.PolicyRule{{APIGroups: []string{"paddock.dev"}, Resources: []string{"templatebuilds"}, Verbs: []string{"create", "patch"}}}
		for _, right := range rights {
			if verb, resource, _ := strings.Cut(right, " "); right != lacking {
				rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{resource}, Verbs: []string{verb}})
			}
		}
		c := connect(t, env.User(t, fmt.Sprint("author-", i), rules...))
		expect(t, "creating a build", lacking, func() error { return c.Create(ctx, object(t, env, build), client.DryRunAll) })
		pending := object(t, env, build)
		testenv.Must(t, env.Client.Create(ctx, pending))
		expect(t, "adding a recipe", lacking, func() error { return c.Patch(ctx, pending, merge(t, `{spec: {recipe: {fromImage: a}}}`)) })
		if lacking == "" {
			expect(t, "changing it", "immutable", func() error { return c.Patch(ctx, pending, merge(t, `{spec: {recipe: {fromImage: b}}}`)) })
		}
	}
}
