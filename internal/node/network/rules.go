package network

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"text/template"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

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
