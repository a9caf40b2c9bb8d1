package compose

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/manifest"
	"paddock.dev/paddock/internal/testenv"
)

func (c cluster) awaitRefusal(text, want string) {
	c.Helper()
	testenv.Eventually(c, func() error {
		if err := c.try(c.parse(text)[0], client.DryRunAll); err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("applying %s: got %v, want %q", text, err, want) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

func TestApplyAndTheEngineRefuseAlike(t *testing.T) {
	c := newCluster(t)
	const base = "base: {apiVersion: v1, kind: ConfigMap}"
	template := func(fields string) string {
		return "resources: [{name: a, " + base + "}, {name: b, " + base + ", " + fields + "}]"
	}
	patch := func(fields string) string { return template("patches: [{fromFieldPath: a}, {" + fields + "}]") }
	transform := func(fields string) string { return patch("fromFieldPath: a, transforms: [{" + fields + "}]") }
	step := func(input string) string {
		return "mode: Pipeline, pipeline: [{step: s, functionRef: {name: f}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, " + input + "}}]"
	}
	const at = "spec.resources[1].patches[1]"
	for spec, want := range map[string]string{
		"resources: []":  "spec.resources: needs",
		"mode: Pipeline": "spec.pipeline: needs",
		"resources: [{name: a, " + base + "}, {" + base + "}]":          "spec.resources[1]: name every",
		"resources: [{name: a, " + base + "}, {name: a, " + base + "}]": `spec.resources[1]: the name "a" is used twice`,
		"resources: [{name: a}]":                                        "spec.resources[0]: needs a base",
		patch("toFieldPath: a"):                                         at + ": needs fromFieldPath",
		patch("fromFieldPath: a, toFieldPath: 'a..b'"):                  at + `.toFieldPath: "a..b" is not a field path`,
		patch("type: CombineFromComposite, toFieldPath: a"):             at + ": needs combine",
		patch("type: PatchSet, patchSetName: none"):                     at + `: there is no patch set "none"`,
		patch("type: CombineToComposite, toFieldPath: a, combine: {strategy: string, string: {fmt: a}, variables: [fromFieldPath: .a]}"): at + ".combine.variables[0]",
		"patchSets: [{name: s, patches: [{type: PatchSet, patchSetName: s}]}], " + template("patches: []"):                               "spec.patchSets[0].patches[0]: ",
		transform("type: map"): at + ".transforms[0]: needs",
		transform("type: math, math: {type: ClampMin, multiply: 1}"):                                                                at + ".transforms[0].math: needs",
		transform("type: string, string: {}"):                                                                                       at + ".transforms[0].string: needs",
		transform("type: string, string: {type: Regexp, regexp: {match: '(a'}}"):                                                    at + ".transforms[0].string.regexp",
		transform("type: match, match: {patterns: [{regexp: a, result: 1}]}"):                                                       at + ".transforms[0].match.patterns[0]: needs",
		transform("type: convert, convert: {toType: int, format: json}"):                                                            at + ".transforms[0].convert: format",
		template("readinessChecks: [type: MatchTrue]"):                                                                              "spec.resources[1].readinessChecks[0].fieldPath",
		template("connectionDetails: [fromFieldPath: a]"):                                                                           "spec.resources[1].connectionDetails[0]: needs",
		"environment: {environmentConfigs: [type: Selector]}, " + template("patches: []"):                                           "spec.environment.environmentConfigs[0]: needs",
		step("environment: {environmentConfigs: [{type: Selector, selector: {matchLabels: [key: k]}}]}"):                            "environmentConfigs[0].selector.matchLabels[0].valueFromFieldPath",
		step("writeConnectionSecretToRef: {patches: [toFieldPath: name]}"):                                                          "spec.pipeline[0].input.writeConnectionSecretToRef.patches[0]: needs",
		step(patch("toFieldPath: a")):                                                                                               "spec.pipeline[0].input.resources[1].patches[1]: needs",
		step("resources: [{" + base + "}]"):                                                                                         "spec.pipeline[0].input.resources[0]: name every",
		step("environment: {patches: [toFieldPath: a]}"):                                                                            "spec.pipeline[0].input.environment.patches[0]: needs",
		"pipeline: [{step: s, functionRef: {name: function-kcl}, input: {apiVersion: krm.kcl.dev/v1, spec: {source: a}, more: 1}}]": `spec.pipeline[0]: function "function-kcl" is not supported`,
	} {
		text := composition("XNone", spec)
		c.awaitRefusal(text, want)
		var typed xpv1.Composition
		testenv.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(c.parse(text)[0].Object, &typed))
		if _, err := engine.Compile(&typed.Spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("compiling %s: got %v, want %q", spec, err, want)
		}
	}

	// The policy is in force by now.
	many := strings.Repeat("{fromFieldPath: spec.parameters.region, toFieldPath: spec.forProvider.region, transforms: [{type: string, string: {fmt: a}}]},", 20)
	testenv.Must(t, c.try(c.parse(composition("XNone", "resources: ["+strings.Repeat("{"+base+", patches: ["+many+"]},", 100)+"]"))[0], client.DryRunAll))
	files, err := filepath.Glob("../../../shared/corpus/composition/open/*/*[dn].yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no corpus: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		objects, err := manifest.Read(bytes.NewReader(text))
		testenv.Must(t, err)
		if err := c.try(objects[0], client.DryRunAll); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestDefinitionsAreChecked(t *testing.T) {
	c := newCluster(t)
	c.awaitRefusal(strings.Replace(appDefinition, "name: xapps.t.dev", "name: other.t.dev", 1), "metadata.name must be xapps.t.dev")
	c.awaitRefusal(strings.Replace(appDefinition, "kind: App,", "kind: XApp,", 1), "must differ")
	c.awaitRefusal(strings.Replace(appDefinition, "referenceable: true", "referenceable: false", 1), "exactly one")
	c.awaitRefusal(strings.Replace(appDefinition, "crossplane.io/v1beta1", "crossplane.io/v2", 1), "only scope LegacyCluster has claims")

	definer, err := kube.NewClient(c.As("system:serviceaccount:paddock-system:paddock-definer"))
	testenv.Must(t, err)
	for _, text := range []string{
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: other}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'paddock:composite:a'}, rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get]}]}",
	} {
		testenv.Eventually(t, func() error {
			if err := definer.Create(t.Context(), c.parse(text)[0], client.DryRunAll); !strings.Contains(fmt.Sprint(err), "the definer may write only") {
				return fmt.Errorf("creating %s: %s", text, fmt.Sprint(err))
			}
			return nil
		})
	}
}
