package manifest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// normalize returns a decoded value as it would come back from Kubernetes' JSON. It changes
// slices in place. Its errors quote nothing, since the text may be a Secret's.
func normalize(value any) (_ any, err error) {
	switch value := value.(type) {
	case map[any]any:
		return normalizeMap(value)
	case map[string]any:
		return normalizeMap(value)
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = normalize(value[i])
		}
		return value, err
	case string:
		return validText(value), nil
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, errors.New("JSON has no .inf or .nan: put it in quotes")
		}
		if whole, err := strconv.ParseInt(strconv.FormatFloat(value, 'f', -1, 64), 10, 64); err == nil {
			return whole, nil
		}
	}
	return value, nil
}

func normalizeMap[K comparable](fields map[K]any) (map[string]any, error) {
	object := make(map[string]any, len(fields))
	for key, value := range fields {
		name, err := keyText(key)
		if _, taken := object[name]; taken && err == nil {
			err = errors.New("two keys of one map stand for the same text")
		}
		if err == nil {
			object[name], err = normalize(value)
		}
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

func keyText(key any) (string, error) {
	switch key := key.(type) {
	case string:
		return validText(key), nil
	case int, int64, bool:
		return fmt.Sprint(key), nil
	case float64:
		if text := strconv.FormatFloat(key, 'g', -1, 32); text != "NaN" && text[1:] != "Inf" {
			return text, nil
		}
	}
	return "", errors.New("a key is neither text nor an ordinary number: put it in quotes")
}

// validText replaces each stray byte, which only !!binary can make, as an encoder of JSON does.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string([]rune(text))
}
