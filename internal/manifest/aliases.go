package manifest

import (
	"bytes"
	"fmt"

	yamlv3 "go.yaml.in/yaml/v3"
)

// nodeSize is what a value counts for besides its text, so that many small ones add up.
const nodeSize = 16

// ErrAliases is the error for a stream whose aliases stand for more than MaxSize.
var ErrAliases = fmt.Errorf("the manifest's aliases expand to more than %d MiB", MaxSize>>20)

// checkAliases measures aliases without expanding them. The decoder's own guard only counts
// values, a document at a time, and so lets a long string be repeated without end.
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
	// A fault of syntax ends the loop, and is Read's to report.
	for document := new(yamlv3.Node); documents.Decode(document) == nil; document = new(yamlv3.Node) {
		if measure(document); expanded > MaxSize {
			return ErrAliases
		}
	}
	return nil
}
