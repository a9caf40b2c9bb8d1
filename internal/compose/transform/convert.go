package transform

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

var errRange = errors.New("the result is out of range")

func compileConvert(t *xpv1.ConvertTransform, at *field.Path) (Func, error) {
	to := t.ToType
	if to == "int" {
		to = "int64"
	}
	switch {
	case !slices.Contains([]string{"string", "int64", "float64", "bool", "object", "array"}, to):
		return nil, fmt.Errorf("%s: unknown toType %q", at, to)
	case t.Format == "quantity" && to != "float64", t.Format == "json" && to != "object" && to != "array":
		return nil, fmt.Errorf("%s: format quantity yields float64, and json an object or an array", at)
	}
	return func(value any) (any, error) {
		if typeOf(value) == to {
			return value, nil
		}
		result, ok := convert(value, to, t.Format)
		if !ok {
			return nil, fmt.Errorf("cannot convert this %s to %s", typeOf(value), to)
		}
		return result, nil
	}, nil
}

func convert(value any, to, format string) (result any, ok bool) {
	switch value := value.(type) {
	case string:
		result, err := parse(value, to, format)
		return result, err == nil && typeOf(result) == to
	case bool:
		if to == "string" {
			return strconv.FormatBool(value), true
		}
		if value {
			return convertNumber(1.0, to)
		}
		return convertNumber(0.0, to)
	case int64:
		if to == "string" {
			return strconv.FormatInt(value, 10), true
		}
		return convertNumber(float64(value), to)
	case float64:
		return convertNumber(value, to)
	}
	return nil, false
}

func convertNumber(number float64, to string) (result any, ok bool) {
	switch to {
	case "string":
		return strconv.FormatFloat(number, 'f', -1, 64), true
	case "int64":
		return int64(number), number >= -(1<<63) && number < 1<<63
	case "float64":
		return number, true
	case "bool":
		return number == 1, true
	}
	return nil, false
}

func parse(text, to, format string) (result any, err error) {
	switch {
	case format == "json":
		err = json.Unmarshal([]byte(text), &result)
		return result, err
	case format == "quantity":
		return parseQuantity(text)
	case to == "int64":
		return strconv.ParseInt(text, 10, 64)
	case to == "bool":
		return strconv.ParseBool(text)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, err
	}
	return finite(number)
}

func parseQuantity(text string) (any, error) {
	// ParseQuantity works out every digit of a number such as 1e-999999999.
	if number, err := strconv.ParseFloat(text, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return finite(number)
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return nil, err
	}
	return finite(quantity.AsFloat64Slow())
}

// finite refuses the numbers that JSON cannot hold.
func finite(number float64) (any, error) {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return nil, errRange
	}
	return number, nil
}
