package v1beta1

import (
	"encoding/json"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// TransformType names the field of a Transform that applies.
type TransformType string

// Types of transform.
const (
	TransformTypeMap     TransformType = "map"
	TransformTypeMatch   TransformType = "match"
	TransformTypeMath    TransformType = "math"
	TransformTypeString  TransformType = "string"
	TransformTypeConvert TransformType = "convert"
)

// Transform is a function of one value.
type Transform struct {
	// +kubebuilder:validation:Enum=map;match;math;string;convert
	Type TransformType  `json:"type"`
	Math *MathTransform `json:"math,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Map     *MapTransform     `json:"map,omitempty"`
	Match   *MatchTransform   `json:"match,omitempty"`
	String  *StringTransform  `json:"string,omitempty"`
	Convert *ConvertTransform `json:"convert,omitempty"`
}

// MathTransform multiplies or clamps a number.
type MathTransform struct {
	// Type says which other field applies. It defaults to Multiply.
	// +kubebuilder:validation:Enum=Multiply;ClampMin;ClampMax
	Type string `json:"type,omitempty"`
	// Multiply is the factor.
	Multiply *int64 `json:"multiply,omitempty"`
	// ClampMin is the least result.
	ClampMin *int64 `json:"clampMin,omitempty"`
	// ClampMax is the greatest result.
	ClampMax *int64 `json:"clampMax,omitempty"`
}

// MapTransform looks a string up. In JSON it is the bare map.
type MapTransform struct {
	Pairs map[string]extv1.JSON `json:"-"`
}

// MarshalJSON writes the pairs.
func (m MapTransform) MarshalJSON() ([]byte, error) { return json.Marshal(m.Pairs) }

// UnmarshalJSON reads the pairs.
func (m *MapTransform) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.Pairs) }

// MatchTransform yields the result of the first pattern that a string matches.
type MatchTransform struct {
	Patterns []MatchPattern `json:"patterns,omitempty"`
	// FallbackValue is the result if no pattern matches.
	FallbackValue *extv1.JSON `json:"fallbackValue,omitempty"`
	// FallbackTo, if it is Input, passes on a string that no pattern matches.
	// +kubebuilder:validation:Enum=Value;Input
	FallbackTo string `json:"fallbackTo,omitempty"`
}

// MatchPattern is a literal or an unanchored regular expression, and its result.
type MatchPattern struct {
	// Type says whether Literal, the default, or Regexp applies.
	// +kubebuilder:validation:Enum=literal;regexp
	Type string `json:"type,omitempty"`
	// Literal must equal the input.
	Literal *string `json:"literal,omitempty"`
	// Regexp is in Go's syntax.
	Regexp *string `json:"regexp,omitempty"`
	// Result is the transform's output if this pattern is the first to match.
	Result extv1.JSON `json:"result"`
}

// StringTransform makes a string of a value.
type StringTransform struct {
	// Type says which other field applies. It defaults to Format.
	// +kubebuilder:validation:Enum=Format;Convert;TrimPrefix;TrimSuffix;Regexp;Join;Replace
	Type string `json:"type,omitempty"`
	// Format is a Go format string that takes the value.
	Format string `json:"fmt,omitempty"`
	// Convert names the conversion or hash of type Convert.
	// +kubebuilder:validation:Enum=ToUpper;ToLower;ToBase64;FromBase64;ToJson;ToSha1;ToSha256;ToSha512;ToAdler32
	Convert string `json:"convert,omitempty"`
	// Trim is the text that TrimPrefix or TrimSuffix removes.
	Trim    *string        `json:"trim,omitempty"`
	Regexp  *StringRegexp  `json:"regexp,omitempty"`
	Join    *StringJoin    `json:"join,omitempty"`
	Replace *StringReplace `json:"replace,omitempty"`
}

// StringRegexp extracts a group of a regular expression's first match.
type StringRegexp struct {
	// Match is in Go's syntax. An input that it does not match is an error.
	Match string `json:"match"`
	// Group is the group's number. Zero means the whole match.
	// +kubebuilder:validation:Minimum=0
	Group int `json:"group,omitempty"`
}

// StringJoin joins an array's items.
type StringJoin struct {
	// Separator goes between the items.
	Separator string `json:"separator"`
}

// StringReplace replaces every occurrence of some text.
type StringReplace struct {
	// Search is plain text, not a pattern.
	Search string `json:"search"`
	// Replace takes its place.
	Replace string `json:"replace"`
}

// ConvertTransform changes a value's type.
type ConvertTransform struct {
	// ToType is the type of the result.
	// +kubebuilder:validation:Enum=string;int;int64;bool;float64;object;array
	ToType string `json:"toType"`
	// Format says how to read a string: quantity for float64, json for object and array.
	// +kubebuilder:validation:Enum=none;quantity;json
	Format string `json:"format,omitempty"`
}
