package internal_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "paddock.dev/paddock/"

// importRule forbids the packages under from to import those under any of to, except for those
// under allow. Paddock's own packages are named without the module's path.
type importRule struct {
	from, to, allow []string
	// indirect also forbids it through other packages.
	indirect bool
}

func importRules() []importRule {
	rules := []importRule{
		{from: []string{"api"}, to: []string{"client", "internal", "deploy"}},
		{from: []string{"client"}, indirect: true, to: []string{
			"internal/controller", "internal/server", "internal/node", "internal/cli", "internal/local",
			"github.com/google/nftables", "github.com/vishvananda", "github.com/mdlayher/netlink", "github.com/google/go-containerregistry",
			"sigs.k8s.io/controller-runtime/pkg/manager",
		}},
		{from: []string{"internal/controller"}, to: []string{"internal/server", "internal/node", "internal/cli", "internal/local"}},
		{from: []string{"internal/node", "internal/agent"}, to: []string{"internal/server", "internal/controller", "internal/cli", "internal/local"}},
	}
	// No adapter imports another, even through what they share, and only the route table knows E2B.
	adapters := under("internal/server/", "kubeproxy", "e2b", "mcp", "console", "router")
	for _, adapter := range adapters {
		rules = append(rules, importRule{from: []string{adapter}, to: adapters, allow: []string{adapter}, indirect: true})
	}
	rules = append(rules, importRule{
		from: under("internal/", "cli", "local", "compose", "gateway", "maintenance", "install", "migrate"), to: []string{"internal/server/e2b"},
	})
	standalone := under("internal/", "compose", "gateway", "maintenance", "install")
	for _, part := range standalone {
		rules = append(rules, importRule{from: []string{part}, to: standalone, allow: []string{part}})
	}
	return rules
}

func under(parent string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, parent+name)
	}
	return paths
}

func within(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(strings.TrimPrefix(path, module)+"/", root+"/") })
}

func TestImports(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,GoFiles,Imports,Deps", "../api/...", "../client/...", "./...")
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	rules := importRules()
	applied := make([]bool, len(rules))
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg struct {
			ImportPath, Dir        string
			GoFiles, Imports, Deps []string
		}
		if err := decoder.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		for _, file := range append(pkg.GoFiles, ".") {
			_, _ = os.Stat(filepath.Join(pkg.Dir, file)) // So that "go test" does not reuse its result once the file has changed.
		}
		for i, rule := range rules {
			if !within(pkg.ImportPath, rule.from) {
				continue
			}
			applied[i] = true
			imports := pkg.Imports
			if rule.indirect {
				imports = pkg.Deps
			}
			for _, imported := range imports {
				if within(imported, rule.to) && !within(imported, rule.allow) {
					t.Errorf("%s must not depend on %s", pkg.ImportPath, imported)
				}
			}
		}
	}
	if i := slices.Index(applied, false); i >= 0 {
		t.Errorf("there is no package under %q", rules[i].from)
	}
}
