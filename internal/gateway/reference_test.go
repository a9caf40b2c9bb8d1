package gateway

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"paddock.dev/paddock/internal/gateway/protocol"
	"paddock.dev/paddock/internal/testenv"
)

// referencePath is the API's reference: the documentation of a generated Go package.
const referencePath = "../../../shared/reference/gateway.txt"

// hiddenNumbers are those of the fields whose tags are too long for the reference to show.
var hiddenNumbers = map[string]int{
	"CSIVolumeSource.volumeAttributes": 4, "ConfigMap.data": 2, "ConfigMap.binaryData": 3, "ContainerStatus.allocatedResources": 10,
	"FlexVolumeSource.options": 5, "LabelSelector.matchLabels": 1, "ObjectMeta.labels": 11, "ObjectMeta.annotations": 12,
	"NodeAffinity.requiredDuringSchedulingIgnoredDuringExecution": 1, "NodeAffinity.preferredDuringSchedulingIgnoredDuringExecution": 2,
	"PodAffinity.requiredDuringSchedulingIgnoredDuringExecution": 1, "PodAffinity.preferredDuringSchedulingIgnoredDuringExecution": 2,
	"PodAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution": 1, "PodAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution": 2,
	"PersistentVolumeClaimStatus.capacity": 3, "PersistentVolumeClaimStatus.allocatedResources": 5,
	"PersistentVolumeClaimStatus.allocatedResourceStatuses": 7, "PodSpec.nodeSelector": 7, "PodSpec.overhead": 32,
	"ResourceRequirements.limits": 1, "ResourceRequirements.requests": 2, "Secret.data": 2, "Secret.stringData": 4,
	"ServiceSpec.selector": 2, "StatefulSetSpec.persistentVolumeClaimRetentionPolicy": 10, "TenantListResp.data": 3,
	"VolumeResourceRequirements.limits": 1, "VolumeResourceRequirements.requests": 2,
}

// reference is the protocol as the reference has it, with every message that a call can reach. It
// owes nothing to our definitions, and the tests' client is made from it.
var reference = sync.OnceValues(func() (protoreflect.FileDescriptor, error) {
	data, err := os.ReadFile(referencePath)
	if err != nil {
		return nil, err
	}
	find := func(pattern, text string) [][]string {
		return regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	}
	text, structs, signatures := string(data), map[string]string{}, map[string][]string{}
	for _, m := range find(`(?ms)^type (\w+) struct \{\n(.*?)^\}`, text) {
		structs[m[1]] = m[2]
	}
	for _, m := range find(`(?m)^\t(\w+)\(ctx context.Context, in \*(\w+), .*\) \(\*(\w+), error\)`, text) {
		signatures[m[1]] = m[2:]
	}
	var queue []string
	out := `name: "reference.proto" package: "kubernetes" syntax: "proto3" service { name: "kubernetes" `
	for _, m := range find(`Kubernetes_(\w+)_FullMethodName += "/kubernetes.kubernetes/(\w+)"`, text) {
		out += fmt.Sprintf("method { name: %q input_type: %q output_type: %q }", m[2], signatures[m[1]][0], signatures[m[1]][1])
		queue = append(queue, signatures[m[1]]...)
	}
	out += "}"
	kind := func(goType string) string {
		name := strings.TrimPrefix(goType, "*")
		if structs[name] == "" {
			return "type: TYPE_" + strings.NewReplacer("[]byte", "BYTES", "float64", "DOUBLE", "string", "STRING", "bool", "BOOL", "int", "INT").Replace(name)
		}
		queue = append(queue, name)
		return fmt.Sprintf("type: TYPE_MESSAGE type_name: %q", name)
	}
	for seen := map[string]bool{}; len(queue) > 0; queue = queue[1:] {
		message := queue[0]
		if seen[message] {
			continue
		}
		seen[message] = true
		var fields, oneofs []string
		for _, m := range find("(?m)^\t(\\w+) +(\\S+) +`(?:protobuf:\"\\w+,(\\d+),\\w+,(?:packed,)?name=(\\w+)([^\"]*))?", structs[message]) {
			goName, goType, number, name, form := m[1], m[2], m[3], m[4], ""
			if number == "" {
				name = strings.ToLower(goName[:1]) + goName[1:]
				number = strconv.Itoa(hiddenNumbers[message+"."+name])
			}
			if value, isMap := strings.CutPrefix(goType, "map[string]"); isMap {
				fields = append(fields, fmt.Sprintf(`nested_type { name: "%sEntry" options { map_entry: true } field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
					field { name: "value" number: 2 label: LABEL_OPTIONAL %s } }`, goName, kind(value)))
				form = fmt.Sprintf(`label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "%sEntry"`, goName)
			} else if item, isList := strings.CutPrefix(goType, "[]"); isList && item != "byte" {
				form = "label: LABEL_REPEATED " + kind(item)
			} else if form = "label: LABEL_OPTIONAL " + kind(goType); strings.HasSuffix(m[5], ",oneof") {
				form += fmt.Sprintf(" proto3_optional: true oneof_index: %d", len(oneofs))
				oneofs = append(oneofs, fmt.Sprintf(`oneof_decl { name: "_%s" }`, name))
			}
			fields = append(fields, fmt.Sprintf("field { name: %q number: %s %s }", name, number, form))
		}
		out += fmt.Sprintf("message_type { name: %q %s }\n", message, strings.Join(append(fields, oneofs...), " "))
	}
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(out), &file); err != nil {
		return nil, err
	}
	return protodesc.NewFile(&file, nil)
})

func shape(f protoreflect.FieldDescriptor) string {
	switch {
	case f == nil:
		return "absent"
	case f.IsMap():
		return fmt.Sprintf("%d map of %s", f.Number(), shape(f.MapValue()))
	case f.Message() != nil:
		return fmt.Sprint(f.Number(), " ", f.Cardinality(), " ", f.Message().FullName())
	}
	return fmt.Sprint(f.Number(), " ", f.Cardinality(), " ", f.Kind(), " presence ", f.HasPresence())
}

func TestProtocolHasEveryFieldOfTheReference(t *testing.T) {
	file, err := reference()
	testenv.Must(t, err)
	methods, fields := file.Services().Get(0).Methods(), 0
	for i := range methods.Len() {
		want := methods.Get(i)
		got := protocol.Service().Methods().ByName(want.Name())
		if got == nil || got.Input().FullName() != want.Input().FullName() || got.Output().FullName() != want.Output().FullName() || implementations()[want.Name()] == nil {
			t.Errorf("method %s is absent or differs", want.Name())
		}
	}
	for i := range file.Messages().Len() {
		message := file.Messages().Get(i)
		ours, err := protocol.Files().FindDescriptorByName(message.FullName())
		if err != nil {
			t.Errorf("%s: %v", message.Name(), err)
			continue
		}
		for j := range message.Fields().Len() {
			want := message.Fields().Get(j)
			if got := ours.(protoreflect.MessageDescriptor).Fields().ByName(want.Name()); shape(got) != shape(want) {
				t.Errorf("%s: got %s, want %s", want.FullName(), shape(got), shape(want))
			}
			fields++
		}
	}
	if got, want := fmt.Sprint(methods.Len(), file.Messages().Len(), fields), "19 207 847"; got != want {
		t.Errorf("read %s methods, messages and fields from the reference, want %s", got, want)
	}
}
