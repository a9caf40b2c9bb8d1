package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// A daemon may end with a little more than it began with: the idle connections to its peers, and caches.
const spareGoroutines, spareDescriptors = 20, 5

// The counts that every sandbox adds to.
const (
	processes   = "Processes"
	namespaces  = "Network namespaces"
	links       = "Network links"
	cgroups     = "Cgroups"
	setElements = "Firewall set elements"
	files       = "Files in the nodes' directories"
	objects     = "API objects"
)

// census is how much there is of everything that could leak.
type census map[string]count

type count struct {
	number, spare int
	// items names them, where that is possible.
	items []string
}

func (c census) add(what string, items ...string) {
	c[what] = count{number: c[what].number + len(items), items: append(c[what].items, items...)}
}

func (r *run) census(ctx context.Context) (census, error) {
	c := census{}
	r.host.notePods()
	err := errors.Join(r.countHost(c), r.countFiles(c), r.countObjects(ctx, c), r.countInside(ctx, c, "the server", "/metrics/server", r.paddock.Component("paddock server")))
	err = errors.Join(err, countNetwork(c, "/proc/thread-self/ns/net"))
	for _, node := range r.nodes {
		err = errors.Join(err, r.countInside(ctx, c, node.Name, "/metrics/nodes/"+node.Name, node.PID()),
			countNetwork(c, fmt.Sprintf("/proc/%d/ns/net", node.PID())), countNetwork(c, filepath.Join(node.DataDir, "network", "router.netns")))
	}
	return c, err
}

func (r *run) countHost(c census) error {
	c.add(cgroups, r.host.ofPods("/sys/fs/cgroup/paddock/*", "/sys/fs/cgroup/*/paddock/*")...)
	// A namespace lives on in a thread, a descriptor or a mount.
	held, isNamespace := sets.New[string](), regexp.MustCompile(`net:\[\d+\]`)
	for pid, command := range r.paddock.Processes() {
		c.add(processes, fmt.Sprintf("%d %.200s", pid, command))
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/net", pid))
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, link := range slices.Concat(threads, descriptors) {
			target, _ := os.Readlink(link) // It may have been closed since.
			held.Insert(isNamespace.FindAllString(target, 1)...)
		}
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	for mount := range strings.Lines(string(mounts)) {
		if strings.Contains(mount, filepath.Dir(r.paddock.DataDir)+"/") {
			c.add("Mounts", mount)
			held.Insert(isNamespace.FindAllString(mount, 1)...)
		}
	}
	c.add(namespaces, sets.List(held)...)
	return err
}

func (r *run) countFiles(c census) (err error) {
	c.add(files, r.host.ofPods("/run/paddock/*")...)
	for _, node := range r.nodes {
		err = errors.Join(err, filepath.WalkDir(node.DataDir, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, "/rootfs/.paddock") { // An image gets the agent's mount point at its first use.
				return fs.SkipDir
			}
			c.add(files, path)
			return err
		}))
	}
	return err
}

func countNetwork(c census, namespace string) error {
	var devices []struct{ Ifname string }
	var ruleset struct {
		Nftables []struct {
			Chain, Rule json.RawMessage
			Set, Map    struct{ Elem []json.RawMessage }
		}
	}
	for command, into := range map[string]any{"ip --json link": &devices, "nft --json list ruleset": &ruleset} {
		output, err := exec.Command("nsenter", append([]string{"--net=" + namespace}, strings.Fields(command)...)...).Output()
		if err := errors.Join(err, json.Unmarshal(output, into)); err != nil {
			return fmt.Errorf("%s in %s: %w", command, namespace, err)
		}
	}
	for _, device := range devices {
		c.add(links, device.Ifname)
	}
	c.add(setElements)
	for _, entry := range ruleset.Nftables {
		if entry.Chain != nil || entry.Rule != nil {
			c.add("Firewall chains and rules", string(entry.Chain)+string(entry.Rule))
		}
		for _, element := range slices.Concat(entry.Set.Elem, entry.Map.Elem) {
			c.add(setElements, string(element))
		}
	}
	return nil
}

func (r *run) countObjects(ctx context.Context, c census) error {
	for version, kinds := range map[schema.GroupVersion][]string{
		{Version: "v1"}: {"Pod", "Service", "Secret", "ConfigMap", "PersistentVolumeClaim"},
		{Group: "networking.k8s.io", Version: "v1"}: {"NetworkPolicy"},
		agentsv1.GroupVersion:                       {"Sandbox"},
		extv1.GroupVersion:                          {"SandboxClaim", "SandboxWarmPool", "SandboxTemplate"},
		paddockv1.GroupVersion:                      {"SandboxSnapshot"},
	} {
		for _, kind := range kinds {
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(version.WithKind(kind + "List"))
			if err := r.server.List(ctx, &list, client.InNamespace(namespace)); err != nil {
				return err
			}
			for _, object := range list.Items {
				c.add(objects, kind+"/"+object.Name)
			}
		}
	}
	return nil
}

// countInside counts a daemon's goroutines, from its metrics, and its descriptors.
func (r *run) countInside(ctx context.Context, c census, daemon, metricsPath string, pid int) error {
	text, err := r.server.rest.Get().AbsPath(metricsPath).DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w", metricsPath, err)
	}
	_, rest, _ := strings.Cut(string(text), "\ngo_goroutines ")
	value, _, _ := strings.Cut(rest, "\n")
	goroutines, parseErr := strconv.Atoi(value)
	c["Goroutines of "+daemon] = count{number: goroutines, spare: spareGoroutines}
	open, err := descriptorsOf(pid)
	c["Descriptors of "+daemon] = count{number: len(open), spare: spareDescriptors, items: open}
	return errors.Join(parseErr, err)
}

// descriptorsOf names what a process has open, and a TCP socket by its addresses.
func descriptorsOf(pid int) ([]string, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	own, err := procfs.NewFS(fmt.Sprint("/proc/", pid)) // This has the sockets of its network namespace.
	if err != nil {
		return nil, err
	}
	open, err := process.FileDescriptorTargets()
	sockets, tcpErr := own.NetTCP() //nolint:staticcheck // Netlink would need to enter that namespace.
	for _, s := range sockets {
		if i := slices.Index(open, fmt.Sprintf("socket:[%d]", s.Inode)); i >= 0 {
			open[i] = fmt.Sprintf("TCP %s:%d to %s:%d", s.LocalAddr, s.LocalPort, s.RemAddr, s.RemPort)
		}
	}
	return open, errors.Join(err, tcpErr)
}

// excess names what there is more of than before.
func (c census) excess(before census) (err error) {
	for what, now := range c {
		if was := before[what]; now.number > was.number+now.spare {
			added := sets.List(sets.New(now.items...).Delete(was.items...))
			err = errors.Join(err, fmt.Errorf("%s: there were %d and are %d: %q", what, was.number, now.number, added[:min(len(added), 20)]))
		}
	}
	return err
}

// checkSight fails if a count has not risen with some sandboxes running, as it would miss a leak too.
func (c census) checkSight(before census) (err error) {
	for _, what := range []string{processes, namespaces, links, cgroups, setElements, files, objects} {
		if c[what].number <= before[what].number {
			err = errors.Join(err, fmt.Errorf("%s: the count does not show running sandboxes", what))
		}
	}
	return err
}

func (c census) print(w io.Writer, before census) {
	fmt.Fprint(w, "\n| Count | Before | After |\n|---|--:|--:|\n")
	for _, what := range slices.Sorted(maps.Keys(before)) {
		fmt.Fprintf(w, "| %s | %d | %d |\n", what, before[what].number, c[what].number)
	}
}
