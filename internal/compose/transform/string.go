package transform

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/adler32"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

func compileString(t *xpv1.StringTransform, at *field.Path) (Func, error) {
	switch {
	case (t.Type == "" || t.Type == "Format") && t.Format != "":
		return func(value any) (any, error) { return Format(t.Format, value) }, nil
	case t.Type == "TrimPrefix" && t.Trim != nil:
		return ofText(func(text string) string { return strings.TrimPrefix(text, *t.Trim) }), nil
	case t.Type == "TrimSuffix" && t.Trim != nil:
		return ofText(func(text string) string { return strings.TrimSuffix(text, *t.Trim) }), nil
	case t.Type == "Replace" && t.Replace != nil:
		return replace(t.Replace.Search, t.Replace.Replace), nil
	case t.Type == "Regexp" && t.Regexp != nil:
		return compileRegexp(t.Regexp, at.Child("regexp"))
	case t.Type == "Join" && t.Join != nil:
		return join(t.Join.Separator), nil
	case t.Type == "Convert" && t.Convert != "":
		return compileStringConvert(t.Convert, at.Child("convert"))
	}
	return nil, fmt.Errorf("%s: needs the field that its type names: fmt, trim, replace, regexp, join or convert", at)
}

func compileRegexp(t *xpv1.StringRegexp, at *field.Path) (Func, error) {
	expression, err := regexp.Compile(t.Match)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	if t.Group < 0 || t.Group > expression.NumSubexp() {
		return nil, fmt.Errorf("%s: %#q has no group %d", at, t.Match, t.Group)
	}
	return func(value any) (any, error) {
		groups := expression.FindStringSubmatch(fmt.Sprint(value))
		if groups == nil {
			return nil, fmt.Errorf("the input does not match %#q", t.Match)
		}
		return groups[t.Group], nil
	}, nil
}

func replace(search, replacement string) Func {
	return func(value any) (any, error) {
		text := fmt.Sprint(value)
		if strings.Count(text, search)*len(replacement) > maxText {
			return nil, errTooLong
		}
		return strings.ReplaceAll(text, search, replacement), nil
	}
}

func join(separator string) Func {
	return func(value any) (any, error) {
		items, ok := value.([]any)
		if !ok {
			return nil, wrongType("an array", value)
		}
		if len(items)*len(separator) > maxText {
			return nil, errTooLong
		}
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = fmt.Sprint(item)
		}
		return strings.Join(texts, separator), nil
	}
}

func compileStringConvert(name string, at *field.Path) (Func, error) {
	switch name {
	case "ToUpper":
		return ofText(strings.ToUpper), nil
	case "ToLower":
		return ofText(strings.ToLower), nil
	case "ToBase64":
		return ofText(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }), nil
	case "FromBase64":
		return func(value any) (any, error) {
			data, err := base64.StdEncoding.DecodeString(fmt.Sprint(value))
			if err != nil {
				return nil, errors.New("the input is not base64")
			}
			return string(data), nil
		}, nil
	case "ToJson":
		return func(value any) (any, error) {
			data, err := json.Marshal(value)
			return string(data), err
		}, nil
	case "ToSha1":
		return hash("%x", sha1.Sum), nil
	case "ToSha256":
		return hash("%x", sha256.Sum256), nil
	case "ToSha512":
		return hash("%x", sha512.Sum512), nil
	case "ToAdler32":
		return hash("%d", adler32.Checksum), nil
	}
	return nil, fmt.Errorf("%s: unknown conversion %q", at, name)
}

func hash[Sum any](format string, sum func([]byte) Sum) Func {
	return func(value any) (any, error) {
		data, err := Bytes(value)
		return fmt.Sprintf(format, sum(data)), err
	}
}

// Bytes returns a string's bytes, and any other value's JSON.
func Bytes(value any) ([]byte, error) {
	if text, ok := value.(string); ok {
		return []byte(text), nil
	}
	return json.Marshal(value)
}

func ofText(f func(string) string) Func {
	return func(value any) (any, error) { return f(fmt.Sprint(value)), nil }
}
