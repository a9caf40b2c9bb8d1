package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	xpv1 "paddock.dev/paddock/api/apiextensions/v1"
	xpv1alpha1 "paddock.dev/paddock/api/apiextensions/v1alpha1"
	xpv1beta1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	xpv2 "paddock.dev/paddock/api/apiextensions/v2"
	extensionsv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

func apiReference() (*page, error) {
	docs, err := readComments()
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob("deploy/crds/*.yaml")
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{
		agentsv1.AddToScheme, extensionsv1.AddToScheme, paddockv1.AddToScheme, repairmanv1.AddToScheme,
		xpv1.AddToScheme, xpv1alpha1.AddToScheme, xpv1beta1.AddToScheme, xpv2.AddToScheme,
	} {
		if err := add(scheme); err != nil {
			return nil, err
		}
	}
	w := &walker{docs: docs, headings: map[reflect.Type]string{}}
	var kinds [][]string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		versions, err := w.kind(scheme, &crd.Spec)
		if err != nil {
			return nil, err
		}
		names := append([]string{crd.Spec.Names.Plural}, crd.Spec.Names.ShortNames...)
		kinds = append(kinds, []string{link(crd.Spec.Names.Kind, crd.Spec.Names.Kind), code(crd.Spec.Group), versions, string(crd.Spec.Scope), "`" + strings.Join(names, "`, `") + "`"})
	}
	verbs := w.verbs()

	p := &page{}
	p.block("# API reference")
	p.block("Every kind also has `apiVersion`, `kind` and `metadata`. A type with no link is a basic one, or that of Kubernetes. [E2B's API](e2b.md) and [the gateway](apps.md) have their own pages.")
	p.table([]string{"Kind", "Group", "Versions", "Scope", "Names for kubectl"}, kinds)
	p.block("The server adds [the verbs](sandboxes.md#verbs), under `/apis/%s/namespaces/NAMESPACE/`. A body may be left out. Each answers 201, or with a Kubernetes Status.", agentsv1.GroupVersion)
	p.table([]string{"Request", "Body", "Reply"}, verbs)
	p.block("%s", w.String())
	return p, nil
}

// kind describes a kind's stored version, and any other that differs from it. It returns the versions' names.
func (w *walker) kind(scheme *runtime.Scheme, crd *apiextensionsv1.CustomResourceDefinitionSpec) (string, error) {
	stored := slices.IndexFunc(crd.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
	crd.Versions[0], crd.Versions[stored] = crd.Versions[stored], crd.Versions[0]
	var names []string
	for i, version := range crd.Versions {
		object, err := scheme.New(schema.GroupVersionKind{Group: crd.Group, Version: version.Name, Kind: crd.Names.Kind})
		if err != nil {
			return "", err
		}
		t, name := reflect.TypeOf(object).Elem(), code(version.Name)
		switch {
		case i == 0:
			w.section("## "+crd.Names.Kind, t, version.Schema.OpenAPIV3Schema)
		case !reflect.DeepEqual(version.Schema, crd.Versions[0].Schema):
			heading := crd.Names.Kind + " " + version.Name
			w.section("## "+heading, t, version.Schema.OpenAPIV3Schema)
			name = link(name, heading)
		}
		w.describeQueued()
		names = append(names, name)
	}
	return strings.Join(names, ", "), nil
}

// verbs describes the bodies of the verbs, and returns a row for each verb.
func (w *walker) verbs() (rows [][]string) {
	w.block("## Bodies of the verbs")
	for _, verb := range []struct {
		name        string
		body, reply any
	}{
		{"pause", agentsv1.SandboxPauseOptions{}, agentsv1.SandboxPauseOptions{}},
		{"resume", agentsv1.SandboxResumeOptions{}, agentsv1.SandboxResumeOptions{}},
		{"fork", agentsv1.SandboxForkOptions{}, agentsv1.SandboxForkResult{}},
		{"snapshot", agentsv1.SandboxSnapshotOptions{}, agentsv1.SandboxSnapshotResult{}},
		{"history", agentsv1.SandboxHistoryOptions{}, agentsv1.SandboxHistoryResult{}},
		{"checkpoint", agentsv1.SandboxCheckpointOptions{}, agentsv1.SandboxCheckpointResult{}},
		{"rollback", agentsv1.SandboxRollbackOptions{}, agentsv1.SandboxRollbackOptions{}},
		{"diff", agentsv1.SandboxDiffOptions{}, agentsv1.SandboxDiffResult{}},
	} {
		rows = append(rows, []string{code("POST sandboxes/NAME/" + verb.name), w.typeName(reflect.TypeOf(verb.body), nil), w.typeName(reflect.TypeOf(verb.reply), nil)})
	}
	w.describeQueued()
	return rows
}
