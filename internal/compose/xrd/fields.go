package xrd

import (
	"cmp"
	"strconv"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

type fields = map[string]extv1.JSONSchemaProps

func selectionFields(d *xpv1.CompositeResourceDefinition) fields {
	labels := extv1.JSONSchemaProps{Type: "object", AdditionalProperties: &extv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(text())}}
	selector := object(fields{"matchLabels": labels}, "matchLabels")
	return fields{
		"compositionRef":              texts("name"),
		"compositionSelector":         selector,
		"compositionRevisionRef":      texts("name"),
		"compositionRevisionSelector": selector,
		"compositionUpdatePolicy":     choice(d.Spec.DefaultCompositionUpdatePolicy, xpv1.UpdateAutomatic, xpv1.UpdateManual),
	}
}

func modernFields(d *xpv1.CompositeResourceDefinition) fields {
	injected := selectionFields(d)
	injected["resourceRefs"] = resourceRefs()
	return fields{"crossplane": object(injected)}
}

func legacyFields(d *xpv1.CompositeResourceDefinition) fields {
	injected := selectionFields(d)
	injected["resourceRefs"] = resourceRefs()
	injected["claimRef"] = texts("apiVersion", "kind", "namespace", "name")
	injected["writeConnectionSecretToRef"] = texts("name", "namespace")
	return injected
}

func claimFields(d *xpv1.CompositeResourceDefinition) fields {
	injected := selectionFields(d)
	injected["resourceRef"] = texts("apiVersion", "kind", "name")
	injected["writeConnectionSecretToRef"] = texts("name")
	injected["compositeDeletePolicy"] = choice(d.Spec.DefaultCompositeDeletePolicy, xpv1.DeleteBackground, xpv1.DeleteForeground)
	return injected
}

func statusFields() fields {
	time := extv1.JSONSchemaProps{Type: "string", Format: "date-time"}
	conditions := array(object(fields{
		"type": text(), "status": text(), "reason": text(), "message": text(),
		"lastTransitionTime": time, "observedGeneration": {Type: "integer", Format: "int64"},
	}, "type", "status", "reason", "lastTransitionTime"))
	conditions.XListType, conditions.XListMapKeys = new("map"), []string{"type"}
	return fields{"conditions": conditions, "connectionDetails": object(fields{"lastPublishedTime": time})}
}

func resourceRefs() extv1.JSONSchemaProps {
	return array(object(fields{"apiVersion": text(), "kind": text(), "namespace": text(), "name": text()}, "apiVersion", "kind"))
}

func text() extv1.JSONSchemaProps { return extv1.JSONSchemaProps{Type: "string"} }

// texts is an object of required strings.
func texts(names ...string) extv1.JSONSchemaProps {
	schema := object(fields{}, names...)
	for _, name := range names {
		schema.Properties[name] = text()
	}
	return schema
}

// choice is one of two strings. The default is preferred, or else the first.
func choice(preferred, first, second string) extv1.JSONSchemaProps {
	quote := func(value string) extv1.JSON { return extv1.JSON{Raw: []byte(strconv.Quote(value))} }
	return extv1.JSONSchemaProps{Type: "string", Enum: []extv1.JSON{quote(first), quote(second)}, Default: new(quote(cmp.Or(preferred, first)))}
}

func object(properties fields, required ...string) extv1.JSONSchemaProps {
	return extv1.JSONSchemaProps{Type: "object", Properties: properties, Required: required}
}

func array(item extv1.JSONSchemaProps) extv1.JSONSchemaProps {
	return extv1.JSONSchemaProps{Type: "array", Items: &extv1.JSONSchemaPropsOrArray{Schema: &item}}
}
