// Package protocol describes the service kubernetes.kubernetes, and encodes its messages.
//
// It has no generated Go types. Nearly all of the messages are Kubernetes' own, with the same
// field numbers, so objects are converted from one encoding to the other without being decoded.
package protocol

import (
	_ "embed"
	"sync"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// ServiceName is the full name of the service.
const ServiceName = "kubernetes.kubernetes"

// descriptors is proto/kubernetes, compiled.
//
//go:embed descriptors.binpb
var descriptors []byte

// Files returns the definitions of the service and of gRPC's health checks. They are loaded on first use.
var Files = sync.OnceValue(func() *protoregistry.Files {
	var set descriptorpb.FileDescriptorSet
	utilruntime.Must(proto.Unmarshal(descriptors, &set))
	files, err := protodesc.NewFiles(&set)
	utilruntime.Must(err)
	utilruntime.Must(files.RegisterFile(healthpb.File_grpc_health_v1_health_proto))
	return files
})

// Service returns the definition of the service.
func Service() protoreflect.ServiceDescriptor {
	service, err := Files().FindDescriptorByName(ServiceName)
	utilruntime.Must(err)
	return service.(protoreflect.ServiceDescriptor)
}
