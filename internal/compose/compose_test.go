package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/compose/render"
	"paddock.dev/paddock/internal/compose/tree"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/testenv"
)

const (
	versions = `versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {properties: {
		spec: {properties: {a: {type: string}, b: {type: string}}}, status: {properties: {echo: {type: string}}}}}}}]`
	appDefinition = `{apiVersion: apiextensions.crossplane.io/v1beta1, kind: CompositeResourceDefinition, metadata: {name: xapps.t.dev},
		spec: {group: t.dev, names: {kind: XApp, plural: xapps}, claimNames: {kind: App, plural: apps}, connectionSecretKeys: [password], ` + versions + `}}`
	siteDefinition = `{apiVersion: apiextensions.crossplane.io/v2, kind: CompositeResourceDefinition, metadata: {name: sites.t.dev},
		spec: {group: t.dev, names: {kind: Site, plural: sites}, ` + versions + `}}`
)

// part is a template for a ConfigMap of the same name.
func part(name, patches string) string {
	return fmt.Sprintf(`{name: %s, base: {apiVersion: v1, kind: ConfigMap}, readinessChecks: [type: None], patches: [
		{fromFieldPath: kind, toFieldPath: metadata.name, transforms: [{type: match, match: {fallbackValue: %[1]s}}]}, %s]}`, name, patches)
}

func (c cluster) compose(templates ...string) *unstructured.Unstructured {
	c.Helper()
	return c.apply(composition("XApp", "writeConnectionSecretsToNamespace: default, resources: ["+strings.Join(templates, ",")+"]"))
}

func (c cluster) claim(name, spec string) *unstructured.Unstructured {
	c.Helper()
	return c.apply("{apiVersion: t.dev/v1, kind: App, metadata: {name: " + name + ", namespace: $NS}, spec: {compositionRef: {name: $NS}, " + spec + "}}")
}

func (c cluster) configMap(name string) *unstructured.Unstructured {
	return c.object("v1", "ConfigMap", name)
}

func (c cluster) compositeOf(claim *unstructured.Unstructured) *unstructured.Unstructured {
	c.await(claim, "spec.resourceRef.kind", "XApp")
	return c.object("t.dev/v1", "XApp", xrd.ResourceRef(claim).Name)
}

const copyA = "{fromFieldPath: spec.a, toFieldPath: data.a}"

func TestControllers(t *testing.T) {
	c := newCluster(t)
	running, stop := c.start()
	apps, sites := c.apply(appDefinition), c.apply(siteDefinition)
	c.awaitStatus(apps, "WatchingCompositeResourceClaim")
	c.awaitStatus(sites, "WatchingCompositeResource")

	c.run("changes flow both ways, and removals too", func(c cluster) {
		first := part("first", copyA+`, {type: ToCompositeFieldPath, fromFieldPath: data.echo, toFieldPath: status.echo},
			{type: ToCompositeFieldPath, fromFieldPath: data.echo, toFieldPath: spec.b}`)
		c.compose(first, part("second", ""))
		claim, child := c.claim("app", "a: one"), c.configMap("first")
		c.awaitStatus(claim, ready)
		c.await(child, "data.a", "one")
		c.edit(child, `{"data": {"a": "drift", "echo": "hello"}}`)
		c.await(claim, "status.echo", "hello")
		c.await(claim, "spec.b", "hello")
		c.await(child, "data.a", "one")
		// The claim and the patch now disagree about spec.b, which the check for idle writes depends on.
		c.edit(child, `{"data": {"echo": "again"}}`)
		c.await(claim, "status.echo", "again")
		c.claim("app", "")
		c.await(child, "data.a", "absent")
		c.await(claim, "spec.a", "absent")
		c.compose(first)
		c.awaitGone(c.configMap("second"))
		c.remove(child)
		c.await(child, "metadata.name", "first")
	})

	c.run("removals still flow after a revision that changes no object", func(c cluster) {
		c.compose(part("first", copyA), part("second", ""))
		c.awaitStatus(c.claim("app", "a: one"), ready)
		c.compose(part("first", copyA))
		c.awaitGone(c.configMap("second"))
		c.claim("app", "")
		c.await(c.configMap("first"), "data.a", "absent")
	})

	c.run("a nested composite takes no Secret of another namespace", func(c cluster) {
		c.apply("{apiVersion: v1, kind: Secret, metadata: {name: $NS, namespace: default}, type: connection.crossplane.io/v1alpha1}")
		c.apply(strings.Replace(composition("XApp", "resources: ["+part("first", "")+"]"), "name: $NS", "name: $NS-inner", 1))
		c.compose(`{name: inner, base: {apiVersion: t.dev/v1, kind: XApp, spec: {compositionRef: {name: $NS-inner}, writeConnectionSecretToRef: {namespace: default}}},
			patches: [{fromFieldPath: spec.a, toFieldPath: spec.writeConnectionSecretToRef.name}]}`)
		composite := c.compositeOf(c.claim("app", "a: $NS"))
		c.await(composite, "spec.resourceRefs[0].kind", "XApp")
		c.awaitStatus(c.object("t.dev/v1", "XApp", xrd.Guess(composite).ResourceRefs()[0].Name), "exists and belongs to something else")
	})

	c.run("connection details reach the claim", func(c cluster) {
		c.compose(`{name: s, base: {apiVersion: v1, kind: Secret}, readinessChecks: [type: None], patches: [{fromFieldPath: spec.a, toFieldPath: stringData.p}],
			connectionDetails: [{name: password, fromConnectionSecretKey: p}, {name: hidden, value: x}]}`)
		claim, secret := c.claim("app", "a: one, writeConnectionSecretToRef: {name: out}"), c.object("v1", "Secret", "out")
		c.await(secret, "data", `{"password":"b25l"}`)
		c.claim("app", "a: two, writeConnectionSecretToRef: {name: out}")
		c.await(secret, "data", `{"password":"dHdv"}`)
		taken := c.apply("{apiVersion: v1, kind: Secret, metadata: {name: taken, namespace: $NS}}")
		c.claim("app", "a: two, writeConnectionSecretToRef: {name: taken}")
		c.awaitStatus(claim, "Secret/taken exists and belongs to something else")
		c.awaitGone(secret)
		c.await(taken, "data", "absent")
		c.remove(claim)
		c.awaitGone(claim)
	})

	c.run("failing templates hold back only themselves", func(c cluster) {
		foreign := c.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: foreign, namespace: $NS}}")
		c.compose(part("good", copyA), part("foreign", copyA),
			part("mapped", "{fromFieldPath: spec.a, toFieldPath: data.a, transforms: [{type: map, map: {one: uno}}]}"),
			"{name: unserved, base: {apiVersion: none.dev/v1, kind: None}}",
			"{name: ungranted, base: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}}",
			`{name: snapshot, base: {apiVersion: v1, kind: Pod, metadata: {annotations: {paddock.dev/snapshot: s}}, spec: {containers: [{name: c, image: i}]}}}`)
		claim := c.claim("app", "a: one")
		for _, want := range []string{"ConfigMap/foreign exists and belongs", "does not serve none.dev/v1 None", "grants roles.rbac", "right to use sandboxsnapshots"} {
			c.awaitStatus(claim, want)
		}
		c.claim("app", "a: two")
		c.await(c.configMap("good"), "data.a", "two")
		c.awaitStatus(claim, "the map has no such key")
		c.await(c.configMap("mapped"), "data.a", "uno")

		root, err := tree.Find(c.Context(), c.Config, "app", c.Key("app"))
		testenv.Must(c, err)
		if parts := root.Children[0].Children; len(parts) != 6 || parts[0].Ready != "True" || !strings.Contains(parts[2].Status, "no such key") {
			c.Errorf("the tree has %d parts, beginning %+v", len(parts), parts[0])
		}
		composite := c.compositeOf(claim)
		c.edit(claim, `{"spec": {"resourceRef": {"name": "elsewhere"}}}`)
		c.remove(claim)
		c.awaitGone(composite)
		c.await(foreign, "data", "absent")
	})

	c.run("a lasting fault keeps the time of its condition", func(c cluster) {
		c.compose(part("first", "{fromFieldPath: spec.a, toFieldPath: data.a, transforms: [{type: map, map: {}}]}"))
		composite := c.compositeOf(c.claim("app", "a: one"))
		c.awaitStatus(composite, "no such key")
		const since = `"lastTransitionTime":"2024-01-01T00:00:00Z"`
		testenv.Must(c, c.Client.Status().Patch(c.Context(), composite, client.RawPatch(types.MergePatchType,
			[]byte(`{"status": {"conditions": [{"type": "Synced", "status": "False", "reason": "Earlier", `+since+`}]}}`))))
		c.awaitStatus(composite, "no such key")
		c.awaitStatus(composite, since)
	})

	c.run("a claim cannot bind what is not its own", func(c cluster) {
		c.compose(part("first", ""))
		other := c.apply("{apiVersion: t.dev/v1, kind: XApp, metadata: {name: $NS}, spec: {a: theirs, compositionRef: {name: $NS}}}")
		c.awaitStatus(other, "ConfigMap needs a namespace")
		ref := "a: mine, resourceRef: {apiVersion: t.dev/v1, kind: XApp, name: $NS}"
		c.awaitStatus(c.claim("app", ref), "is not this claim's")
		c.await(other, "spec.a", "theirs")
		c.edit(other, `{"spec": {"claimRef": {"apiVersion": "t.dev/v1", "kind": "App", "name": "app", "namespace": "`+c.Namespace+`"}}}`)
		c.awaitStatus(c.claim("app", ref), ready)
	})

	c.run("fields that schemas drop give warnings", func(c cluster) {
		c.compose(part("first", copyA+", {fromFieldPath: spec.a, toFieldPath: dta.a}, {type: ToCompositeFieldPath, fromFieldPath: kind, toFieldPath: status.none}"))
		claim := c.claim("app", "a: one")
		c.awaitStatus(claim, "the schema of ConfigMap drops dta")
		c.awaitStatus(claim, "a patch writes status.none")
		c.awaitStatus(claim, ready)
		c.remove(claim)
		c.awaitGone(c.configMap("first"))
	})

	c.run("revisions, pausing and deletion in order", func(c cluster) {
		c.compose(part("first", copyA))
		const policies = "compositionUpdatePolicy: Manual, compositeDeletePolicy: Foreground"
		claim, child := c.claim("app", "a: one, "+policies), c.configMap("first")
		c.awaitStatus(claim, ready)
		c.awaitStatus(c.compose(part("first", "{fromFieldPath: spec.a, toFieldPath: data.b}")), `"observedGeneration":2`)
		c.claim("app", "a: two, "+policies)
		c.await(child, "data", `{"a":"two"}`)
		c.claim("app", "a: two, compositeDeletePolicy: Foreground")
		c.await(child, "data", `{"b":"two"}`)

		composite := c.compositeOf(claim)
		c.edit(child, `{"metadata": {"finalizers": ["t.dev/hold"]}}`)
		c.edit(composite, `{"metadata": {"annotations": {"crossplane.io/paused": "true"}}}`)
		c.awaitStatus(composite, "ReconcilePaused")
		c.remove(claim)
		c.awaitStatus(composite, fmt.Sprintf(`"observedGeneration":%d,"reason":"ReconcilePaused"`, composite.GetGeneration()+1))
		c.await(child, "metadata.deletionTimestamp", "absent")
		c.edit(composite, `{"metadata": {"annotations": null}}`)
		c.awaitStatus(composite, "Waiting for these to go: ConfigMap/first")
		c.awaitStatus(claim, "Deleting")
		c.edit(child, `{"metadata": {"finalizers": null}}`)
		c.awaitGone(claim)
	})

	c.run("anonymous templates nest a namespaced composite", func(c cluster) {
		c.apply(strings.Replace(composition("Site", `mode: Pipeline, pipeline: [
			{step: env, functionRef: {name: e}, input: {apiVersion: environmentconfigs.fn.crossplane.io/v1beta1, kind: Input, spec: {environmentConfigs: [ref: {name: $NS}]}}},
			{step: patch, functionRef: {name: p}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, resources: [
				{name: leaf, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: leaf, namespace: default}}, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: e, toFieldPath: data.e}]}]}},
			{step: ready, functionRef: {name: function-auto-ready}}]`), "name: $NS", "name: site", 1))
		c.compose("{base: {apiVersion: t.dev/v1, kind: Site, spec: {}}}")
		claim := c.claim("app", "")
		c.awaitStatus(claim, "Unready resources: 0")
		c.apply("{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: $NS}, data: {e: value}}")
		c.awaitStatus(claim, ready)
		c.await(c.configMap("leaf"), "data.e", "value")
		c.await(c.configMap("leaf"), "metadata.labels[crossplane.io/composite]", c.compositeOf(claim).GetName())
	})

	c.run("a composite that composes itself comes to an end", func(c cluster) {
		c.compose("{name: again, base: {apiVersion: t.dev/v1, kind: XApp, spec: {compositionRef: {name: $NS}}}}")
		claim := c.claim("app", "")
		outermost := c.compositeOf(claim)
		composite := outermost
		for range maxDepth {
			c.await(composite, "spec.resourceRefs[0].kind", "XApp")
			composite = c.object("t.dev/v1", "XApp", xrd.Guess(composite).ResourceRefs()[0].Name)
		}
		c.awaitStatus(composite, "composites nest at most 8 deep")
		c.remove(claim)
		c.awaitGone(composite)
		c.awaitGone(outermost)
	})

	// Neither a restart nor a reconciliation writes to what is settled.
	testenv.Eventually(t, func() error {
		c.writes.Store(0)
		if c.reconcileAll(running); c.writes.Load() > 0 {
			return errors.New("the composites and claims keep being written")
		}
		return nil
	})
	stop()
	running, _ = c.start()
	if c.reconcileAll(running); c.writes.Load() > 0 {
		t.Errorf("reconciling settled composites and claims made %d writes", c.writes.Load())
	}
	c.compose(part("first", ""))
	if c.awaitStatus(c.claim("last", ""), ready); c.writes.Load() == 0 {
		t.Error("the count of writes missed those for a new claim")
	}

	c.remove(apps)
	c.awaitGone(apps)
	c.awaitGone(c.configMap("first"))
	c.awaitGone(c.object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "apps.t.dev"))
	c.awaitGone(c.object("rbac.authorization.k8s.io/v1", "ClusterRole", "'paddock:composite:xapps.t.dev:edit'"))
}

// reconcileAll reconciles every composite and claim that the API server has, and fails if there is none of a kind.
func (c cluster) reconcileAll(in *instances) {
	c.Helper()
	for _, name := range []string{"App", "XApp", "Site"} {
		kind := schema.GroupKind{Group: "t.dev", Kind: name}
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion("v1"))
		testenv.Must(c, c.Client.List(c.Context(), list))
		if len(list.Items) == 0 {
			c.Fatalf("there is no %s to reconcile", name)
		}
		for _, obj := range list.Items {
			// Reconcile does nothing for an object that its cache lacks.
			testenv.Eventually(c, func() error {
				if served := in.lookup(kind); served == nil || served.Get(obj.GetNamespace(), obj.GetName()) == nil {
					return fmt.Errorf("%s is not in the cache", xrd.RefTo(&obj))
				}
				return nil
			})
			_, _ = in.Reconcile(c.Context(), request{kind, obj.GetNamespace(), obj.GetName()}) // Some are meant to keep failing.
		}
	}
}

func TestRenderKnowsTheScopeOfEveryKind(t *testing.T) {
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(testenv.New(t).Config).ServerPreferredResources()
	testenv.Must(t, err)
	checked := 0
	for _, group := range groups {
		for _, resource := range group.APIResources {
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)
			if scope := render.Scope(kind); scope != "" && slices.Contains(resource.Verbs, "list") {
				if checked++; (scope == xpv1.ScopeNamespaced) != resource.Namespaced {
					t.Errorf("%s is taken to be %s", kind, scope)
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d kinds were checked", checked)
	}
}

func TestCrossplaneIsLeftAlone(t *testing.T) {
	c := newCluster(t)
	crd := c.object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "compositeresourcedefinitions.apiextensions.crossplane.io")
	c.edit(crd, `{"metadata": {"labels": null}}`)
	defer c.edit(crd, `{"metadata": {"labels": {"app.kubernetes.io/part-of": "paddock"}}}`)
	testenv.Must(t, deploy.Apply(t.Context(), c.Config))
	c.await(crd, "metadata.labels", "absent")

	var said string
	mgr, err := kubemanager.New(c.ServerConfig(t), manager.Options{Logger: funcr.New(func(_, line string) { said += line }, funcr.Options{})})
	testenv.Must(t, err)
	testenv.Must(t, Setup(t.Context(), mgr))
	if !strings.Contains(said, "this cluster has Crossplane") {
		t.Errorf("the server said %q", said)
	}
}
