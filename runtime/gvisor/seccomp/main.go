// Command seccomp writes gVisor's precompiled system call filters into a vendored copy of its source.
//
// gVisor's own releases have them. Its Go module has empty tables in their place, and without them
// the kernel and the gofer of every sandbox compile the same filters again as they start.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"gvisor.dev/gvisor/pkg/seccomp/precompiledseccomp"
	sentry "gvisor.dev/gvisor/runsc/boot/filter/config"
	gofer "gvisor.dev/gvisor/runsc/gofer/fs/filter/config"
)

const table = `package filter

import "gvisor.dev/gvisor/pkg/seccomp/precompiledseccomp"

const PrecompilationDisabledAtBuildTime = false

func ListPrecompiled() []string { return %#v }

func GetPrecompiled(name string) (precompiledseccomp.Program, bool) {
	switch name {
%s	}
	return precompiledseccomp.Program{}, false
}
`

func main() {
	for dir, programs := range map[string]func() ([]precompiledseccomp.Program, error){
		"runsc/boot/filter":     sentry.PrecompiledPrograms,
		"runsc/gofer/fs/filter": gofer.PrecompiledPrograms,
	} {
		if err := write(filepath.Join("vendor/gvisor.dev/gvisor", dir, "filter_precompiled.go"), programs); err != nil {
			log.Fatalf("precompiling %s: %v", dir, err)
		}
	}
}

func write(path string, compile func() ([]precompiledseccomp.Program, error)) error {
	programs, err := compile()
	if err != nil {
		return err
	}
	var names []string
	var cases strings.Builder
	for _, program := range programs {
		// A name lists the options that its filter is for. Paddock turns none on, and the rest would only add weight.
		if !strings.Contains(program.Name, "=true") {
			names = append(names, program.Name)
			cases.WriteString(program.SwitchCase("precompiledseccomp"))
		}
	}
	return os.WriteFile(path, fmt.Appendf(nil, table, names, cases.String()), 0o644)
}
