package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/prometheus/procfs"

	"paddock.dev/paddock/test/harness"
	"paddock.dev/paddock/test/soak/model"
)

// host looks at the machine, past Paddock. Other runs may share it, so it sees only what names this
// run's directories or Pods.
type host struct {
	paddock *harness.Paddock
	nodes   []*harness.Node

	mu sync.Mutex
	// pods has the UID of each Pod that a node has had, and its name once that is known.
	pods map[string]string
}

// kernel is the sentry of a sandbox.
type kernel struct {
	pid  int
	node *harness.Node
}

func (k kernel) String() string { return fmt.Sprintf("process %d on %s", k.pid, k.node.Name) }

func newHost(p *harness.Paddock, nodes []*harness.Node) *host {
	return &host{paddock: p, nodes: nodes, pods: map[string]string{}}
}

// kernels lists those that exist, frozen or not, by sandbox.
func (h *host) kernels() map[string][]kernel {
	found := map[string][]kernel{}
	processes := h.paddock.Processes()
	for pid, command := range processes {
		if !strings.HasPrefix(command, "runsc-sandbox ") {
			continue
		}
		// A kernel forks its helpers, which have its command line until they replace their memory.
		if parent, err := parentOf(pid); err != nil || processes[parent] == command {
			continue
		}
		for _, node := range h.nodes {
			if _, rest, ok := strings.Cut(command, filepath.Join(node.DataDir, "pods")+"/"); ok {
				uid, _, _ := strings.Cut(rest, "/")
				name := h.podName(node, uid)
				found[name] = append(found[name], kernel{pid, node})
			}
		}
	}
	return found
}

// parentOf fails if the process has ended.
func parentOf(pid int) (int, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.PPID, err
}

func (h *host) podName(node *harness.Node, uid string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pods[uid] == "" {
		var spec specs.Spec
		text, _ := os.ReadFile(filepath.Join(node.DataDir, "pods", uid, "bundles", "0", "config.json")) // It is there for as long as a kernel should be.
		_ = json.Unmarshal(text, &spec)                                                                 // One that is missing or half written gives no name yet.
		h.pods[uid] = spec.Hostname
	}
	return h.pods[uid]
}

// notePods is for the census, since a Pod may get a cgroup and no kernel.
func (h *host) notePods() {
	for _, node := range h.nodes {
		dirs, _ := os.ReadDir(filepath.Join(node.DataDir, "pods")) // The census reports an error here.
		for _, dir := range dirs {
			h.podName(node, dir.Name())
		}
	}
}

// checkCopies fails if a sandbox has two kernels.
func (h *host) checkCopies() error {
	for name, kernels := range h.kernels() {
		if name == "" || len(kernels) < 2 {
			continue
		}
		// One may have ended and the next begun during the look.
		again := h.kernels()[name]
		if kernels = slices.DeleteFunc(kernels, func(k kernel) bool { return !slices.Contains(again, k) }); len(kernels) > 1 {
			return violated(name, fmt.Errorf("%w: %v", model.ErrTwoCopies, kernels))
		}
	}
	return nil
}

// ofPods returns the paths that match one of the patterns, and are named after one of this run's Pods.
func (h *host) ofPods(patterns ...string) (paths []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // It fails only on a bad pattern.
		for _, path := range matches {
			if _, ours := h.pods[filepath.Base(path)]; ours {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
