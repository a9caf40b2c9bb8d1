package local

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
)

const (
	clusterDomain = "cluster.local"
	corefileName  = configDir + "/Corefile"

	dnsPort = 53

	// maxUpstreams is the most that CoreDNS accepts.
	maxUpstreams = 15
)

// resolvConfs name the host's resolvers. Where the first names only a stub on loopback, the next
// are where systemd-resolved and NetworkManager list the real ones.
var resolvConfs = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf"}

func hostResolvers() []netip.Addr {
	for _, path := range resolvConfs {
		text, _ := os.ReadFile(path) // A missing file lists no resolvers.
		if resolvers := reachableResolvers(string(text)); len(resolvers) > 0 {
			return resolvers
		}
	}
	return nil
}

// reachableResolvers lists the name servers of a resolv.conf that the router's namespace can reach.
// It has a loopback of its own, and no IPv6.
func reachableResolvers(resolvConf string) []netip.Addr {
	var resolvers []netip.Addr
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != "nameserver" || len(resolvers) == maxUpstreams {
			continue
		}
		if addr, err := netip.ParseAddr(fields[1]); err == nil && addr.Is4() && !addr.IsLoopback() && !addr.IsUnspecified() {
			resolvers = append(resolvers, addr)
		}
	}
	return resolvers
}

// corefile configures CoreDNS. Cluster names are not cached, so a new Service resolves at once.
func corefile(gateway netip.Addr, upstreams []netip.Addr) []byte {
	forward := ""
	if len(upstreams) > 0 {
		forward = "forward . " + strings.Trim(fmt.Sprint(upstreams), "[]")
	}
	return fmt.Appendf(nil, `.:%[5]d {
	bind %[1]s
	errors
	kubernetes %[2]s in-addr.arpa {
		kubeconfig %[3]s
		fallthrough in-addr.arpa
	}
	cache 30 {
		disable success %[2]s
		disable denial %[2]s
	}
	%[4]s
}
`, gateway, clusterDomain, kubeconfigFile(coreDNS), forward, dnsPort)
}
