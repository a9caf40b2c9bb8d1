// Package transform compiles a patch's transforms into functions of JSON values.
package transform

import (
	"fmt"
	"math/big"
	"regexp"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// Func transforms a value. The result may share memory with the input or with the Func itself.
// An error never quotes the input, which may come from a Secret.
type Func func(any) (any, error)

// Compile checks a transform, which is found at the given path, and returns its function.
func Compile(t xpv1.Transform, at *field.Path) (Func, error) {
	switch {
	case t.Type == xpv1.TransformTypeMap && t.Map != nil:
		return compileMap(t.Map), nil
	case t.Type == xpv1.TransformTypeMatch && t.Match != nil:
		return compileMatch(t.Match, at.Child("match"))
	case t.Type == xpv1.TransformTypeMath && t.Math != nil:
		return compileMath(t.Math, at.Child("math"))
	case t.Type == xpv1.TransformTypeString && t.String != nil:
		f, err := compileString(t.String, at.Child("string"))
		return bounded(f), err
	case t.Type == xpv1.TransformTypeConvert && t.Convert != nil:
		return compileConvert(t.Convert, at.Child("convert"))
	}
	return nil, fmt.Errorf("%s: needs a type of map, match, math, string or convert, and the field of that name", at)
}

// Closed reports whether every result of a transform is written in the transform itself.
func Closed(t xpv1.Transform) bool {
	return t.Type == xpv1.TransformTypeMap || t.Type == xpv1.TransformTypeMatch && t.Match.FallbackTo != "Input"
}

// Value decodes JSON that has been parsed once before.
func Value(raw extv1.JSON) (value any) {
	_ = json.Unmarshal(raw.Raw, &value) // Only null, which has no bytes, fails.
	return value
}

func compileMap(t *xpv1.MapTransform) Func {
	return ofString(func(key string) (any, error) {
		result, ok := t.Pairs[key]
		if !ok {
			return nil, &UnknownKeyError{Key: key}
		}
		return Value(result), nil
	})
}

// UnknownKeyError is the error of a map that lacks its input.
type UnknownKeyError struct{ Key string }

func (*UnknownKeyError) Error() string { return "the map has no such key" }

func compileMatch(t *xpv1.MatchTransform, at *field.Path) (Func, error) {
	matchers := make([]func(string) bool, len(t.Patterns))
	for i, pattern := range t.Patterns {
		switch at := at.Child("patterns").Index(i); {
		case pattern.Type == "regexp" && pattern.Regexp != nil:
			expression, err := regexp.Compile(*pattern.Regexp)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", at, err)
			}
			matchers[i] = expression.MatchString
		case pattern.Type != "regexp" && pattern.Literal != nil:
			matchers[i] = func(text string) bool { return text == *pattern.Literal }
		default:
			return nil, fmt.Errorf("%s: needs the field that its type names, literal or regexp", at)
		}
	}
	return ofString(func(text string) (any, error) {
		for i, matches := range matchers {
			if matches(text) {
				return Value(t.Patterns[i].Result), nil
			}
		}
		switch {
		case t.FallbackTo == "Input":
			return text, nil
		case t.FallbackValue != nil:
			return Value(*t.FallbackValue), nil
		}
		return nil, nil
	}), nil
}

func compileMath(t *xpv1.MathTransform, at *field.Path) (Func, error) {
	switch {
	case (t.Type == "" || t.Type == "Multiply") && t.Multiply != nil:
		return ofNumber(*t.Multiply, multiply, func(a, b float64) (any, error) { return finite(a * b) }), nil
	case t.Type == "ClampMin" && t.ClampMin != nil:
		return ofNumber(*t.ClampMin, larger[int64], larger[float64]), nil
	case t.Type == "ClampMax" && t.ClampMax != nil:
		return ofNumber(*t.ClampMax, smaller[int64], smaller[float64]), nil
	}
	return nil, fmt.Errorf("%s: needs the field that its type names: multiply, clampMin or clampMax", at)
}

func larger[N int64 | float64](a, b N) (any, error)  { return max(a, b), nil }
func smaller[N int64 | float64](a, b N) (any, error) { return min(a, b), nil }

func multiply(a, b int64) (any, error) {
	product := new(big.Int).Mul(big.NewInt(a), big.NewInt(b))
	if !product.IsInt64() {
		return nil, errRange
	}
	return product.Int64(), nil
}

func ofNumber(operand int64, integer func(a, b int64) (any, error), float func(a, b float64) (any, error)) Func {
	return func(value any) (any, error) {
		switch value := value.(type) {
		case int64:
			return integer(value, operand)
		case float64:
			return float(value, float64(operand))
		}
		return nil, wrongType("a number", value)
	}
}

func ofString(f func(string) (any, error)) Func {
	return func(value any) (any, error) {
		text, ok := value.(string)
		if !ok {
			return nil, wrongType("a string", value)
		}
		return f(text)
	}
}

func wrongType(want string, got any) error {
	return fmt.Errorf("the input must be %s, not %s", want, typeOf(got))
}

// typeOf returns a value's type as a convert transform spells it.
func typeOf(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "object"
	case []any:
		return "array"
	}
	return fmt.Sprintf("%T", value)
}
