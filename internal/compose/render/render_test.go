package render

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

const (
	claim     = "{apiVersion: t.dev/v1, kind: App, metadata: {name: a, namespace: own}, spec: {n1: 2, where: other, tags: {a: new, b: new}, list: [1, 2]}}"
	composite = "{apiVersion: t.dev/v1, kind: XApp, metadata: {name: a, namespace: own}, spec: {where: other}}"
	thing     = "base: {apiVersion: t.dev/v1, kind: Thing, spec: {tags: {a: old, c: old}, list: [2, 3], items: [{}, {}]}}"
	seen      = "{apiVersion: t.dev/v1, kind: Thing, metadata: {name: seen, annotations: {crossplane.io/composition-resource-name: r}}, "
	configs   = `{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: a, labels: {l: other}}, data: {rank: 10, m: {x: a, z: a}}}
---
{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: b, labels: {l: other}}, data: {rank: 9, m: {x: b}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: other, namespace: shared}, stringData: {key: value}}`
)

func patches(list string) string {
	return "resources: [{name: r, " + thing + ", patches: [" + list + "]}]"
}

func step(name, input string) string {
	return "{step: " + name + ", functionRef: {name: f}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, " + input + "}}"
}

func TestRender(t *testing.T) {
	secret := func(patch string) string {
		return `resources: [{name: r, base: {apiVersion: t.dev/v1, kind: Thing, spec: {writeConnectionSecretToRef: {namespace: shared, name: other}}},
			connectionDetails: [fromConnectionSecretKey: key], patches: [` + patch + `]}]`
	}
	const withSecret = seen + "spec: {writeConnectionSecretToRef: {namespace: shared, name: other}}}"
	const nested = `{apiVersion: t.dev/v1, kind: XApp, metadata: {name: a, labels: {crossplane.io/claim-namespace: own}, ownerReferences: [{name: outer, controller: true}]},
  spec: {claimRef: {namespace: other}, writeConnectionSecretToRef: {name: other}}}`
	for name, c := range map[string]struct{ xr, spec, observed, want, wantMessage string }{
		"merges and wildcards": {spec: patches(`
			{fromFieldPath: spec.tags, policy: {mergeOptions: {keepMapValues: true}}},
			{fromFieldPath: spec.list, policy: {toFieldPath: ForceMergeObjectsAppendArrays}},
			{fromFieldPath: spec.n1, toFieldPath: 'spec.items[*].count'}`),
			want: `r spec = {"items":[{"count":2},{"count":2}],"list":[2,3,1],"tags":{"a":"old","b":"new","c":"old"}}`},
		"a wildcard with no match": {spec: patches(`{fromFieldPath: spec.n1, toFieldPath: 'spec.none[*]'}`), wantMessage: "patches[0]: spec.none[*] matches nothing"},
		"all labels":               {spec: patches(`{fromFieldPath: spec.tags, toFieldPath: metadata.labels}`), want: `r metadata.labels[crossplane.io/composite] = "a"`},
		"another kind":             {spec: patches(`{fromFieldPath: spec.where, toFieldPath: kind}`), wantMessage: "cannot change apiVersion or kind"},
		"a failure stays in its template": {
			spec: "resources: [{name: r, " + thing + ", patches: [{fromFieldPath: spec.where, transforms: [{type: map, map: {a: b}}]}]}, {name: s, " + thing + "}]",
			want: "r kind = absent\ns kind = \"Thing\"", wantMessage: `spec.resources[0].patches[0]: transforms[0]: the map has no such key: "other"`},
		"a namespace from the claim": {spec: patches(`{fromFieldPath: spec.where, toFieldPath: metadata.namespace}`), want: "r kind = absent", wantMessage: `cannot choose "other"`},
		"a namespace by way of the environment": {
			spec:        "environment: {patches: [{fromFieldPath: spec.where, toFieldPath: w}]}, " + patches(`{type: FromEnvironmentFieldPath, fromFieldPath: w, toFieldPath: metadata.namespace}`),
			wantMessage: `cannot choose "other"`},
		"a namespace from a map": {
			spec: patches(`{fromFieldPath: spec.where, toFieldPath: metadata.namespace, transforms: [{type: map, map: {other: shared}}]}`),
			want: `r metadata.namespace = "shared"`},
		"a Secret's namespace from a namespaced composite": {
			xr:          strings.Replace(composite, "namespace: own", "namespace: own, labels: {crossplane.io/claim-namespace: other}", 1),
			spec:        patches("{fromFieldPath: 'metadata.labels[crossplane.io/claim-namespace]', toFieldPath: spec.writeConnectionSecretToRef.namespace}"),
			wantMessage: `cannot choose "other"`},
		"a Secret that the Composition names": {spec: secret(""), observed: withSecret},
		"a Secret that the claim names": {
			spec:     strings.Replace(secret("{fromFieldPath: spec.where, toFieldPath: spec.writeConnectionSecretToRef.name}"), ", name: other", "", 1),
			observed: withSecret, wantMessage: "the Secret shared/other is in another namespace"},
		"a Secret that an outer composite names": {
			xr: nested, spec: strings.Replace(secret("{fromFieldPath: spec.writeConnectionSecretToRef.name}"), ", name: other", "", 1),
			observed: withSecret, wantMessage: "the Secret shared/other is in another namespace"},
		"a claim that an outer composite names": {
			xr: nested, spec: patches("{fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}"), wantMessage: `cannot choose "other"`},
		"a composed Secret's namespace from an outer composite": {
			xr: strings.Replace(nested, "spec: {", "spec: {crossplane: {}, where: other, ", 1),
			spec: "pipeline: [" + step("one", "writeConnectionSecretToRef: {patches: [{fromFieldPath: spec.where, toFieldPath: namespace}]}, "+
				"resources: [{name: r, "+thing+", connectionDetails: [{name: k, value: v}]}]") + "]",
			observed: seen + "}", wantMessage: `cannot choose "other"`},
		"wildcards that multiply": {
			spec:        patches(`{fromFieldPath: spec.n1, toFieldPath: 'a[1024]'}, {fromFieldPath: spec.n1, toFieldPath: 'a[*][1024][1024][1024][1024][1024]'}`),
			wantMessage: "patches[1]: patches would write more than 64 MiB"},
		"a deep path":         {spec: patches("{fromFieldPath: a" + strings.Repeat(".a", 100) + "}"), wantMessage: "more than 100 parts"},
		"a number for a name": {spec: patches("{fromFieldPath: spec.n1, toFieldPath: metadata.name}"), wantMessage: "metadata.name must be a string"},
		"a misspelled policy": {spec: patches("{fromFieldPath: a, policy: {fromFieldPath: required}}"), wantMessage: `policy.fromFieldPath: "required" is not one of`},
		"a negative count": {
			spec:        "environment: {environmentConfigs: [{type: Selector, selector: {mode: Multiple, maxMatch: -1}}]}, " + patches(""),
			wantMessage: "maxMatch: cannot be negative"},
		"a field that the kind lacks": {
			spec: "resources: [{name: r, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}, patches: [fromFieldPath: spec.where]}]",
			want: "r metadata.namespace = \"own\"\nr metadata.name = absent", wantMessage: `unknown field "spec"`},
		"every check passes": {
			spec: "resources: [{name: r, " + thing + `, readinessChecks: [type: None, {type: NonEmpty, fieldPath: status.s}, {type: MatchFalse, fieldPath: status.b},
				{type: MatchInteger, fieldPath: status.i, matchInteger: 1}, {type: MatchCondition, matchCondition: {type: Up}}]}]`,
			observed: seen + "status: {s: '', b: false, i: 1, conditions: [{type: Up, status: 'True'}]}}", want: `XApp status.conditions[0].status = "True"`},
		"one check waits": {
			spec:     "resources: [{name: r, " + thing + ", readinessChecks: [type: None, {type: MatchInteger, fieldPath: status.i}]}]",
			observed: seen + "}", want: `XApp status.conditions[0].status = "False"`},
		"a check of the wrong type": {
			spec:     "resources: [{name: r, " + thing + ", readinessChecks: [{type: MatchTrue, fieldPath: kind}]}]",
			observed: seen + "}", wantMessage: "kind is not of type bool"},
		"a selected environment": {
			spec: `environment: {defaultData: {m: {d: d, x: d}}, environmentConfigs: [{type: Selector, selector: {mode: Multiple, sortByFieldPath: data.rank,
				matchLabels: [{key: l, valueFromFieldPath: spec.where}]}}]}, ` + patches(`{type: FromEnvironmentFieldPath, fromFieldPath: m}`),
			want: `r m = {"d":"d","x":"a","z":"a"}`},
		"two for a single selector": {
			spec:        "environment: {environmentConfigs: [{type: Selector, selector: {matchLabels: [{type: Value, key: l, value: other}]}}]}, " + patches(""),
			wantMessage: "mode Single needs one"},
		"a pipeline": {
			xr: composite,
			spec: `mode: Pipeline, pipeline: [
				{step: env, functionRef: {name: e}, input: {apiVersion: environmentconfigs.fn.crossplane.io/v1beta1, kind: Input, spec: {environmentConfigs: [ref: {name: b}]}}},` +
				step("one", "resources: [{name: r, "+thing+", connectionDetails: [{name: k, type: FromFieldPath, fromFieldPath: status.i}]}]") + "," +
				step("two", `resources: [{name: r, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: m.x, toFieldPath: spec.x},
					{type: ToCompositeFieldPath, fromFieldPath: status.i}, {type: ToCompositeFieldPath, fromFieldPath: status.i, toFieldPath: spec.i}]}]`) + "]",
			observed: seen + "status: {i: 1}}",
			want: `r spec.x = "b"
				r metadata.namespace = "own"
				XApp status.i = 1
				XApp spec = absent
				Secret metadata.name = "a-connection"
				Secret data = {"k":"MQ=="}`},
		"auto-ready": {
			xr:       composite,
			spec:     "pipeline: [" + step("one", "resources: [{name: r, base: {apiVersion: apps/v1, kind: Deployment}}]") + ", {step: two, functionRef: {name: function-auto-ready}}]",
			observed: strings.Replace(seen, "t.dev/v1, kind: Thing", "apps/v1, kind: Deployment", 1) + "status: {updatedReplicas: 1, availableReplicas: 1}}",
			want:     `XApp status.conditions[0].status = "True"`},
		"a namespaced composite's cluster-scoped object": {
			xr: composite, spec: "resources: [{name: r, base: {apiVersion: v1, kind: Namespace}}]", wantMessage: "which is cluster-scoped"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := Render(Files{
				Composite: parse(t, cmp.Or(c.xr, claim)), Observed: parse(t, c.observed), Extra: parse(t, configs),
				Composition: parse(t, "{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: c}, spec: {compositeTypeRef: {apiVersion: t.dev/v1, kind: XApp}, "+
					strings.ReplaceAll(c.spec, "\t", " ")+"}}"),
			})
			messages := fmt.Sprint(err)
			if err == nil {
				messages = fmt.Sprint(result.Faults, result.Warnings)
				expect(t, result, c.want)
			}
			if !strings.Contains(messages, cmp.Or(c.wantMessage, "[] []")) {
				t.Errorf("got the messages %s, want %q", messages, c.wantMessage)
			}
		})
	}
}
