package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// props is a schema. It is nil where no CRD has one.
type props = apiextensionsv1.JSONSchemaProps

// walker goes through Go types and their schemas side by side, and describes each struct once.
type walker struct {
	page
	docs     comments
	headings map[reflect.Type]string
	queued   []func()
}

func (w *walker) describeQueued() {
	for ; len(w.queued) > 0; w.queued = w.queued[1:] {
		w.queued[0]()
	}
}

func (w *walker) section(heading string, t reflect.Type, schema *props) {
	w.block("%s", heading)
	w.block("%s", w.docs.of(t))
	if schema != nil && len(schema.XValidations) > 0 && strings.HasPrefix(heading, "## ") { // Any other's are on its field.
		w.block("Rules: %s.", strings.Join(rules(schema), "; "))
	}
	w.table([]string{"Field", "Type", "Default and rules", "Meaning"}, w.fields(t, schema))
}

func (w *walker) fields(t reflect.Type, schema *props) (rows [][]string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-", field.Type == reflect.TypeFor[metav1.TypeMeta](), field.Type == reflect.TypeFor[metav1.ObjectMeta]():
		case name == "":
			rows = append(rows, w.fields(field.Type, schema)...)
		default:
			var own *props
			var notes []string
			if schema != nil {
				if slices.Contains(schema.Required, name) {
					notes = append(notes, "required")
				}
				own = new(schema.Properties[name])
			}
			meaning := cmp.Or(w.docs.of(t, field.Name), w.docs.of(held(field.Type)))
			rows = append(rows, []string{code(name), w.typeName(field.Type, own), strings.Join(append(notes, rules(own)...), "; "), meaning})
		}
	}
	return rows
}

// typeName names a type, and queues it to be described if it is a struct of Paddock's that is new.
func (w *walker) typeName(t reflect.Type, schema *props) string {
	switch ours := strings.HasPrefix(t.PkgPath(), module); {
	case t.Kind() == reflect.Pointer:
		return w.typeName(t.Elem(), schema)
	case t.Kind() == reflect.Slice:
		return "list of " + w.typeName(t.Elem(), elements(schema))
	case t.Kind() == reflect.Map:
		return "map of " + w.typeName(t.Elem(), elements(schema))
	case t.Kind() != reflect.Struct:
		return t.Kind().String()
	case !ours:
		return cmp.Or(map[string]string{"JSON": "any JSON", "RawExtension": "any object"}[t.Name()], t.Name())
	}
	if w.headings[t] == "" {
		heading := t.Name()
		if slices.Contains(slices.Collect(maps.Values(w.headings)), heading) {
			heading += " (" + strings.TrimPrefix(t.PkgPath(), module+"api/") + ")"
		}
		w.headings[t] = heading
		w.queued = append(w.queued, func() { w.section("### "+heading, t, schema) })
	}
	return link(t.Name(), w.headings[t])
}

// held returns the type behind any pointers and lists.
func held(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// elements returns the schema of what a list or a map holds.
func elements(schema *props) *props {
	switch {
	case schema == nil:
	case schema.Items != nil:
		return schema.Items.Schema
	case schema.AdditionalProperties != nil:
		return schema.AdditionalProperties.Schema
	}
	return nil
}

// rules puts a schema's default and validation into words.
func rules(schema *props) (all []string) {
	if schema == nil {
		return nil
	}
	value := func(v apiextensionsv1.JSON) string { return code(cmp.Or(strings.Trim(string(v.Raw), `"`), `""`)) }
	if schema.Default != nil {
		all = append(all, "default "+value(*schema.Default))
	}
	if len(schema.Enum) > 0 {
		var choices []string
		for _, choice := range schema.Enum {
			choices = append(choices, value(choice))
		}
		all = append(all, "one of "+strings.Join(choices, ", "))
	}
	if schema.XIntOrString || schema.Format == "date-time" { // Their other rules only spell out their types.
		return all
	}
	all = slices.Concat(all, bounds("", schema.Minimum, schema.Maximum), bounds("length ", schema.MinLength, schema.MaxLength),
		bounds("entries ", cmp.Or(schema.MinItems, schema.MinProperties), cmp.Or(schema.MaxItems, schema.MaxProperties)))
	if schema.Pattern != "" {
		all = append(all, "matches "+code(schema.Pattern))
	}
	if len(schema.XListMapKeys) > 0 {
		all = append(all, "unique by "+code(strings.Join(schema.XListMapKeys, ", ")))
	}
	for _, rule := range schema.XValidations {
		all = append(all, cmp.Or(prose(rule.Message), code(rule.Rule)))
	}
	if each := rules(elements(schema)); len(each) > 0 {
		all = append(all, "each: "+strings.Join(each, "; "))
	}
	return all
}

func bounds[N int64 | float64](of string, least, most *N) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%s%.0f to %.0f", of, float64(*least), float64(*most))}
	case least != nil:
		return []string{fmt.Sprintf("%s≥ %.0f", of, float64(*least))}
	case most != nil:
		return []string{fmt.Sprintf("%s≤ %.0f", of, float64(*most))}
	}
	return nil
}
