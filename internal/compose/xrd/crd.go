// Package xrd derives what follows from a CompositeResourceDefinition: its CRDs, and the shape
// of its composites and claims.
package xrd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// Definition is a CompositeResourceDefinition with what is derived from it.
type Definition struct {
	*xpv1.CompositeResourceDefinition

	// Composite and Claim are the CRDs. Claim is nil if none is offered.
	Composite, Claim *extv1.CustomResourceDefinition
}

// New derives a definition's CRDs.
func New(d *xpv1.CompositeResourceDefinition) (*Definition, error) {
	if d.GetCompositeGroupVersionKind().Version == "" {
		return nil, fmt.Errorf("no version of %s is referenceable", d.Name)
	}
	scope, injected, composition := extv1.ClusterScoped, legacyFields(d), ".spec.compositionRef.name"
	if d.Spec.Scope != xpv1.ScopeLegacyCluster {
		injected, composition = modernFields(d), ".spec.crossplane.compositionRef.name"
	}
	if d.Spec.Scope == xpv1.ScopeNamespaced {
		scope = extv1.NamespaceScoped
	}
	var err error
	def := &Definition{CompositeResourceDefinition: d}
	def.Composite, err = newCRD(d, d.Spec.Names, "composite", scope, injected, column("COMPOSITION", composition))
	if err == nil && d.OffersClaim() {
		secret := column("CONNECTION-SECRET", ".spec.writeConnectionSecretToRef.name")
		def.Claim, err = newCRD(d, *d.Spec.ClaimNames, "claim", extv1.NamespaceScoped, claimFields(d), secret)
	}
	return def, err
}

// Schema returns the schema of a CRD's stored version.
func Schema(crd *extv1.CustomResourceDefinition) *extv1.JSONSchemaProps {
	stored := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Storage })
	return crd.Spec.Versions[stored].Schema.OpenAPIV3Schema
}

// Owner returns the controller reference of what is made for a definition.
func Owner(d *xpv1.CompositeResourceDefinition) metav1.OwnerReference {
	return *metav1.NewControllerRef(d, xpv1.CompositeResourceDefinitionGroupVersionKind)
}

func newCRD(d *xpv1.CompositeResourceDefinition, names extv1.CustomResourceDefinitionNames, category string,
	scope extv1.ResourceScope, injected fields, own extv1.CustomResourceColumnDefinition,
) (*extv1.CustomResourceDefinition, error) {
	names.Categories = append(slices.Clone(names.Categories), category)
	extra := cmp.Or(d.Spec.Metadata, &xpv1.DefinitionMetadata{})
	crd := &extv1.CustomResourceDefinition{
		APIVersion:      extv1.SchemeGroupVersion.String(),
		Kind:            "CustomResourceDefinition",
		Name:            names.Plural + "." + d.Spec.Group,
		Labels:          labels.Merge(d.Labels, extra.Labels),
		Annotations:     labels.Merge(d.Annotations, extra.Annotations),
		OwnerReferences: []metav1.OwnerReference{Owner(d)},
		Spec:            extv1.CustomResourceDefinitionSpec{Group: d.Spec.Group, Names: names, Scope: scope},
	}
	delete(crd.Annotations, corev1.LastAppliedConfigAnnotation)
	for i, version := range d.Spec.Versions {
		schema, err := newSchema(version.Schema, injected)
		if err != nil {
			return nil, fmt.Errorf("spec.versions[%d].schema: %w", i, err)
		}
		crd.Spec.Versions = append(crd.Spec.Versions, extv1.CustomResourceDefinitionVersion{
			Name:               version.Name,
			Served:             version.Served,
			Storage:            version.Referenceable,
			Deprecated:         version.Deprecated,
			DeprecationWarning: version.DeprecationWarning,
			Schema:             &extv1.CustomResourceValidation{OpenAPIV3Schema: schema},
			Subresources:       &extv1.CustomResourceSubresources{Status: &extv1.CustomResourceSubresourceStatus{}},
			AdditionalPrinterColumns: append(slices.Clone(version.AdditionalPrinterColumns),
				column("SYNCED", ".status.conditions[?(@.type=='Synced')].status"),
				column("READY", ".status.conditions[?(@.type=='Ready')].status"),
				own,
				extv1.CustomResourceColumnDefinition{Name: "AGE", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			),
		})
	}
	return crd, nil
}

func column(name, path string) extv1.CustomResourceColumnDefinition {
	return extv1.CustomResourceColumnDefinition{Name: name, Type: "string", JSONPath: path}
}

func newSchema(validation *xpv1.CompositeResourceValidation, injected fields) (*extv1.JSONSchemaProps, error) {
	var given extv1.JSONSchemaProps
	if validation != nil && validation.OpenAPIV3Schema.Raw != nil {
		if err := json.Unmarshal(validation.OpenAPIV3Schema.Raw, &given); err != nil {
			return nil, err
		}
	}
	schema := object(fields{
		"apiVersion": text(),
		"kind":       text(),
		"metadata":   object(fields{"name": nameSchema(given.Properties["metadata"].Properties["name"])}),
		"spec":       extend(given.Properties["spec"], injected),
		"status":     extend(given.Properties["status"], statusFields()),
	}, "spec")
	schema.Description, schema.XValidations = given.Description, given.XValidations
	return &schema, nil
}

// nameSchema keeps a name short enough to be a label's value.
func nameSchema(given extv1.JSONSchemaProps) extv1.JSONSchemaProps {
	limit := int64(validation.LabelValueMaxLength)
	given.Type, given.MaxLength = "string", new(min(limit, *cmp.Or(given.MaxLength, &limit)))
	return given
}

func extend(given extv1.JSONSchemaProps, injected fields) extv1.JSONSchemaProps {
	schema := object(fields{}, given.Required...)
	maps.Copy(schema.Properties, given.Properties)
	maps.Copy(schema.Properties, injected)
	schema.Description, schema.XValidations, schema.OneOf = given.Description, given.XValidations, given.OneOf
	schema.XPreserveUnknownFields = given.XPreserveUnknownFields
	return schema
}
