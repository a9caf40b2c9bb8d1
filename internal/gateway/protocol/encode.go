package protocol

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Fields is a message, by the names of its fields. A value is a string, a float64, a
// map[string]string, Fields, a pointer to a Kubernetes object, the []byte of such an object in
// Kubernetes' protobuf encoding, or a slice of any of these. Nil leaves the field unset.
type Fields map[string]any

// Encode returns fields as a message of the given type, in protobuf's binary encoding.
func Encode(message protoreflect.MessageDescriptor, fields Fields) ([]byte, error) {
	return appendFields(nil, message, fields)
}

func appendFields(out []byte, message protoreflect.MessageDescriptor, fields Fields) (_ []byte, err error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := message.Fields().ByName(protoreflect.Name(name))
		if field == nil {
			return nil, fmt.Errorf("%s has no field %s", message.Name(), name)
		}
		if out, err = appendValue(out, field, fields[name]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendValue(out []byte, field protoreflect.FieldDescriptor, value any) (_ []byte, err error) {
	reflected := reflect.ValueOf(value)
	if value == nil || reflected.Kind() == reflect.Pointer && reflected.IsNil() {
		return out, nil
	}
	switch value := value.(type) {
	case string:
		return appendText(out, field.Number(), []byte(value)), nil
	case float64:
		return protowire.AppendFixed64(protowire.AppendTag(out, field.Number(), protowire.Fixed64Type), math.Float64bits(value)), nil
	case Fields:
		return appendNested(out, field.Number(), func(out []byte) ([]byte, error) { return appendFields(out, field.Message(), value) })
	case []byte:
		return appendConverted(slices.Grow(out, len(value)+len(value)/16), field, value)
	case interface{ Marshal() ([]byte, error) }:
		encoded, err := value.Marshal()
		if err != nil {
			return nil, err
		}
		return appendValue(out, field, encoded)
	case map[string]string:
		var entries []Fields
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries = append(entries, Fields{"key": key, "value": value[key]})
		}
		return appendValue(out, field, entries)
	}
	if reflected.Kind() != reflect.Slice {
		return nil, fmt.Errorf("%s cannot hold a %T", field.FullName(), value)
	}
	for _, item := range reflected.Seq2() {
		if out, err = appendValue(out, field, item.Interface()); err != nil {
			return nil, err
		}
	}
	return out, nil
}
