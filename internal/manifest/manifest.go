// Package manifest reads Kubernetes objects from the YAML or JSON that people write.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// MaxSize is the most bytes of UTF-8 that Read accepts.
const MaxSize = 16 << 20

// ErrTooLarge is the error for a stream of more than MaxSize.
var ErrTooLarge = fmt.Errorf("the manifest is larger than %d MiB", MaxSize>>20)

// Read returns the objects in a stream of documents. It honours a byte order mark, skips empty
// documents, and replaces a List by its items. Whole numbers are int64, as from the API server.
func Read(r io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, ErrTooLarge
	}
	if err := checkAliases(text); err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	// Kubernetes' own reader splits at "---" lines, and silently drops a document that begins otherwise.
	documents := goyaml.NewDecoder(bytes.NewReader(text))
	for n := 1; ; n++ {
		value, err := next(documents)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && value != nil {
			objects, err = appendObjects(objects, value)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// next returns a document as JSON values, by Kubernetes' rules.
func next(documents *goyaml.Decoder) (value any, err error) {
	var document any
	if err := documents.Decode(&document); err != nil {
		return nil, err
	}
	text, err := goyaml.Marshal(document)
	if err == nil {
		err = yaml.Unmarshal(text, &value)
	}
	return value, err
}

func appendObjects(objects []*unstructured.Unstructured, value any) ([]*unstructured.Unstructured, error) {
	fields, _ := value.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	if obj.GetAPIVersion() == "" || obj.GetKind() == "" {
		return nil, errors.New("not a Kubernetes object: it needs apiVersion and kind")
	}
	items, isList := fields["items"].([]any)
	if !isList || !strings.HasSuffix(obj.GetKind(), "List") {
		return append(objects, obj), nil
	}
	for i, item := range items {
		var err error
		if objects, err = appendObjects(objects, item); err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return objects, nil
}
