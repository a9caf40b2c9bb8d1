package gateway

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"

	"paddock.dev/paddock/internal/testenv"
)

// runGeneratedClient generates Go from the reference, and returns what testdata/client.go prints with it.
func (u user) runGeneratedClient() string {
	file, err := reference()
	testenv.Must(u, err)
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{file.Path()},
		Parameter:      new("M" + file.Path() + "=example.com/client;main"),
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)},
	})
	testenv.Must(u, err)
	generated, err := gengo.GenerateFile(plugin, plugin.Files[0]).Content()
	testenv.Must(u, err)
	client, err := os.ReadFile("testdata/client.go")
	dir := u.TempDir()
	first, second := filepath.Join(dir, "client.go"), filepath.Join(dir, "reference.go")
	testenv.Must(u, errors.Join(err, os.WriteFile(first, client, 0o600), os.WriteFile(second, generated, 0o600)))
	run := exec.CommandContext(u.Context(), "go", "run", first, second)
	run.Env = append(os.Environ(), "PADDOCK_GATEWAY="+u.address, "PADDOCK_TOKEN="+u.token, "NAMESPACE="+u.env.Namespace)
	output, err := run.CombinedOutput()
	if err != nil {
		u.Fatalf("running the generated client: %v: %s", err, output)
	}
	return string(output)
}
