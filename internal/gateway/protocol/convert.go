package protocol

import (
	"bytes"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// appendConverted appends a field that holds a Kubernetes message. It keeps the bytes of all that
// the two protocols agree on, and drops fields that are newer than ours.
func appendConverted(out []byte, holder protoreflect.FieldDescriptor, in []byte) ([]byte, error) {
	message := holder.Message()
	name, fields := message.FullName(), message.Fields()
	return appendNested(out, holder.Number(), func(out []byte) (_ []byte, err error) {
		for len(in) > 0 {
			number, kind, size := protowire.ConsumeField(in)
			if size < 0 {
				return nil, fmt.Errorf("reading a %s: %w", name.Name(), protowire.ParseError(size))
			}
			whole := in[:size]
			in = in[size:]
			field := fields.ByNumber(number)
			change := difference(name, number)
			switch {
			case change != nil:
				out, err = change(out, number, content(whole))
			case field == nil:
			case kind == protowire.BytesType && field.Kind() == protoreflect.MessageKind:
				out, err = appendConverted(out, field, content(whole))
			case kind == protowire.BytesType && field.Kind() == protoreflect.StringKind:
				out = appendText(out, number, content(whole))
			default:
				out = append(out, whole...)
			}
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	})
}

// conversion appends our form of the content of one of Kubernetes' fields.
type conversion func(out []byte, number protowire.Number, in []byte) ([]byte, error)

// difference returns the conversion for a field of Kubernetes that has another form here, or nil.
func difference(message protoreflect.FullName, number protowire.Number) conversion {
	switch message {
	case "kubernetes.ObjectMeta":
		if number == 8 { // creationTimestamp
			return timeAsText
		}
	case "kubernetes.ResourceRequirements.LimitsEntry", "kubernetes.ResourceRequirements.RequestsEntry",
		"kubernetes.VolumeResourceRequirements.RequestsEntry":
		if number == 2 { // The entry's value.
			return quantityAsText
		}
	case "kubernetes.PodResourceClaim":
		if number == 3 || number == 4 { // resourceClaimName, resourceClaimTemplateName
			return nameAsSource
		}
	}
	return nil
}

func timeAsText(out []byte, number protowire.Number, in []byte) ([]byte, error) {
	var t metav1.Time
	if err := t.Unmarshal(in); err != nil || t.IsZero() {
		return out, err
	}
	return appendText(out, number, t.UTC().AppendFormat(nil, time.RFC3339)), nil
}

// quantityAsText unwraps a Quantity, whose only field is its text.
func quantityAsText(out []byte, number protowire.Number, in []byte) ([]byte, error) {
	return appendText(out, number, content(in)), nil
}

// nameAsSource moves a claim's fields 3 and 4 to fields 1 and 2 of its source.
func nameAsSource(out []byte, number protowire.Number, in []byte) ([]byte, error) {
	const source = 2
	return appendNested(out, source, func(out []byte) ([]byte, error) { return appendText(out, number-2, in), nil })
}

// content strips the tag and the length from a field.
func content(field []byte) []byte {
	_, _, tagSize := protowire.ConsumeTag(field)
	value, _ := protowire.ConsumeBytes(field[max(tagSize, 0):])
	return value
}

// appendText replaces invalid UTF-8, as in a container's termination message. Kubernetes stores that, but a
// client of proto3 would reject the whole reply.
func appendText(out []byte, number protowire.Number, text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	}
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), text)
}

// appendNested appends a field with what fill appends as its content.
func appendNested(out []byte, number protowire.Number, fill func([]byte) ([]byte, error)) ([]byte, error) {
	out = protowire.AppendTag(out, number, protowire.BytesType)
	start := len(out)
	out, err := fill(out)
	if err != nil {
		return nil, err
	}
	var length [10]byte
	return slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...), nil
}
