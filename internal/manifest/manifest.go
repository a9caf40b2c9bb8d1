// Package manifest reads Kubernetes objects from the YAML or JSON that people write.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"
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
	next, err := documentsOf(text)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for n := 1; ; n++ {
		var value any
		err := next(&value)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			value, err = normalize(value)
		}
		if err == nil && value != nil {
			objects, err = appendObjects(objects, value)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// ReadFS returns the objects in some files, in order.
func ReadFS(files fs.FS, paths ...string) (all []*unstructured.Unstructured, err error) {
	for _, path := range paths {
		text, err := fs.ReadFile(files, path)
		if err != nil {
			return nil, err
		}
		objects, err := Read(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// documentsOf returns a function that decodes each document in turn, and then returns io.EOF.
func documentsOf(text []byte) (func(into any) error, error) {
	// Not all JSON is YAML, which lacks the pairs of escapes that stand for one character.
	if json.Valid(text) {
		return kjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(text)).Decode, nil
	}
	// This is the parser under kubectl, so values such as "no" mean what they do there. Kubernetes' own
	// wrapper splits at "---" lines, and silently drops a document that begins otherwise.
	return goyaml.NewDecoder(bytes.NewReader(text)).Decode, checkAliases(text)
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

// nodeSize is what a value counts for besides its text, so that many small ones add up.
const nodeSize = 16

// ErrAliases is the error for a stream whose aliases stand for more than MaxSize.
var ErrAliases = fmt.Errorf("the manifest's aliases expand to more than %d MiB", MaxSize>>20)

// checkAliases measures aliases without expanding them, which needs the syntax tree that only yaml/v3
// offers. The decoder's own limit counts values and not bytes, so it lets a long string be repeated endlessly.
func checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	anchors, expanded := map[*yamlv3.Node]int{}, 0
	var measure func(*yamlv3.Node) int
	measure = func(node *yamlv3.Node) int {
		if node.Kind == yamlv3.AliasNode {
			expanded += anchors[node.Alias]
			return anchors[node.Alias]
		}
		size := nodeSize + len(node.Value)
		for i := 0; i < len(node.Content) && expanded <= MaxSize; i++ {
			size += measure(node.Content[i])
		}
		if node.Anchor != "" {
			anchors[node] = size
		}
		return size
	}
	documents := yamlv3.NewDecoder(bytes.NewReader(text))
	// A syntax error ends the loop. Read reports it.
	for document := new(yamlv3.Node); documents.Decode(document) == nil; document = new(yamlv3.Node) {
		if measure(document); expanded > MaxSize {
			return ErrAliases
		}
	}
	return nil
}
