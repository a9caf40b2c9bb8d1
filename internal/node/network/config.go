// Package network gives each Pod of a node a network namespace, and enforces NetworkPolicy.
//
// Every Pod has a routed veth to the node's router, a namespace that outlives the daemon and holds
// the gateway address and the packet filter. One uplink joins the router to the host.
package network

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

const (
	// hostLinkPrefix starts the name of every Paddock's uplink on the host.
	hostLinkPrefix = "paddock"
	// routerUplink is the uplink's name in the router.
	routerUplink = "uplink"
)

// Config describes a node's network.
type Config struct {
	// Dir holds the router's namespace. Its path tells this network from others on the host.
	Dir string
	// PodCIDR gives its first address to the gateway, its second to the host and the rest to Pods.
	PodCIDR netip.Prefix
	// ServiceCIDR is routed from the host to the router.
	ServiceCIDR netip.Prefix
	// APIPort is the gateway's TCP port at which Pods may reach a relay to the API server.
	APIPort uint16
	// ClusterCIDR holds the Pod CIDRs of all nodes, for a node among others. Its host has a kube-proxy
	// of its own, so there is no ServiceCIDR.
	ClusterCIDR netip.Prefix
}

func (c Config) validate() error {
	switch {
	case c.Dir == "":
		return errors.New("the network has no directory")
	case !isIPv4Network(c.PodCIDR) || c.PodCIDR.Bits() > 29:
		return fmt.Errorf("the Pod CIDR %s is not an IPv4 network of /29 or larger", c.PodCIDR)
	case !isIPv4Network(c.ServiceCIDR) && !c.ClusterCIDR.IsValid():
		return fmt.Errorf("the Service CIDR %s is not an IPv4 network", c.ServiceCIDR)
	case c.PodCIDR.Overlaps(c.ServiceCIDR):
		return fmt.Errorf("the Pod CIDR %s overlaps the Service CIDR %s", c.PodCIDR, c.ServiceCIDR)
	}
	return nil
}

func isIPv4Network(p netip.Prefix) bool {
	return p.IsValid() && p.Addr().Is4() && p == p.Masked()
}

func (c Config) gateway() netip.Addr  { return c.PodCIDR.Addr().Next() }
func (c Config) hostAddr() netip.Addr { return c.gateway().Next() }
func (c Config) pin() string          { return filepath.Join(c.Dir, "router.netns") }

// hostName names the uplink and the nftables table on the host. Dir must be absolute.
func (c Config) hostName() string {
	sum := sha256.Sum256([]byte(c.Dir))
	return fmt.Sprintf("%s%x", hostLinkPrefix, sum[:4])
}

const (
	routerTable = "paddock"

	// agentPorts are the TCP ports of a Pod's agents, which only Dial reaches.
	agentPorts = "49983-49998"
)

var (
	//go:embed rules/*.nft
	ruleFiles embed.FS
	rules     = template.Must(template.New("").Option("missingkey=error").ParseFS(ruleFiles, "rules/*.nft"))
)

func (c Config) ruleValues() map[string]any {
	return map[string]any{
		"PodCIDR": c.PodCIDR, "ServiceCIDR": c.ServiceCIDR, "Gateway": c.gateway(), "HostAddr": c.hostAddr(),
		"APIPort": c.APIPort, "AgentPorts": agentPorts, "HostName": c.hostName(), "RouterUplink": routerUplink,
		"ClusterCIDR": c.ClusterCIDR,
	}
}

// nft loads a file of rules, as one transaction, in the calling thread's namespace.
func nft(ctx context.Context, file string, values map[string]any) error {
	var script bytes.Buffer
	if err := rules.ExecuteTemplate(&script, file, values); err != nil {
		return err
	}
	_, err := run(ctx, &script, "nft", "-f", "-")
	return err
}

// run returns a program's standard output.
func run(ctx context.Context, stdin io.Reader, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w %s", cmd, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

func ipTable(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyIPv4}
}

// deleteTable deletes a table of the host, if it is there.
func deleteTable(name string) error {
	var conn nftables.Conn
	conn.DelTable(ipTable(name))
	if err := ignore(conn.Flush(), unix.ENOENT); err != nil {
		return fmt.Errorf("deleting nftables table %s: %w", name, err)
	}
	return nil
}
