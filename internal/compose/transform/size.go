package transform

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	// maxText bounds what a transform makes. It is ten times what the API server stores.
	maxText = 16 << 20
	// ValueSize is what any value takes, apart from its text and its children.
	ValueSize = 16
	// maxArgumentWidth is the widest that package fmt lets an argument make a field.
	maxArgumentWidth = 1_000_000
)

var errTooLong = fmt.Errorf("the result would be too long: the limit is %d MiB", maxText>>20)

// Size estimates a value's bytes: those of its text, and so many more for each value and key in it.
func Size(value any, each int) int {
	size := each
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			size += Size(item, each)
		}
	case map[string]any:
		for key, item := range value {
			size += each + len(key) + Size(item, each)
		}
	}
	return size
}

// Format is fmt.Sprintf, but refuses a result that could be too long before it makes it.
func Format(format string, values ...any) (any, error) {
	verbs, widest := strings.Split(strings.ReplaceAll(format, "%%", ""), "%")[1:], 0
	for _, verb := range verbs {
		flags := verb[:len(verb)-len(strings.TrimLeft(verb, "+-# .*[]0123456789"))]
		if strings.Contains(flags, "*") {
			widest = max(widest, maxArgumentWidth)
		}
		for digits := range strings.FieldsFuncSeq(flags, func(r rune) bool { return !unicode.IsDigit(r) }) {
			width, _ := strconv.Atoi(digits) // Too many digits give the highest int.
			widest = max(widest, min(width, maxText))
		}
	}
	for _, value := range values {
		// Any verb may take any value, and pads each of its items.
		if Size(value, ValueSize+widest) > maxText/max(1, len(verbs)) {
			return nil, errTooLong
		}
	}
	return fmt.Sprintf(format, values...), nil
}

// bounded ends a chain of transforms that each multiply the length of a text.
func bounded(f Func) Func {
	return func(value any) (any, error) {
		result, err := f(value)
		if text, _ := result.(string); len(text) > maxText {
			return nil, errTooLong
		}
		return result, err
	}
}
