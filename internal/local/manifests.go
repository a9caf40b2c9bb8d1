package local

import (
	"context"
	_ "embed" // For the manifests.
	"fmt"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

//go:embed cluster.yaml
var clusterManifests string

func (m *machine) applyClusterManifests(ctx context.Context) error {
	objects, err := render(clusterManifests, map[string]any{
		"Gateway": m.router.Gateway(), "RelayPort": relayPort, "DNSServiceIP": m.dnsServiceIP(),
	})
	if err != nil {
		return err
	}
	return m.apply(ctx, objects)
}

func render(manifests string, values any) ([]*unstructured.Unstructured, error) {
	parsed, err := template.New("").Option("missingkey=error").Parse(manifests)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := parsed.Execute(&text, values); err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func (m *machine) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := m.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(supervisorUser), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
