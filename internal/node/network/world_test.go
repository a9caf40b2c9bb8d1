package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"paddock.dev/paddock/internal/testenv"
)

const isolatedEnv = "PADDOCK_TEST_ISOLATED"

// TestMain runs the tests in network and mount namespaces of their own, which play the host.
func TestMain(m *testing.M) {
	if os.Getenv(isolatedEnv) != "" {
		if err := netlink.LinkSetUp(linkAt(loopbackIndex)); err != nil {
			panic(err)
		}
		testenv.Main(m)
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedEnv+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "making namespaces for the tests, which takes root:", err)
		os.Exit(1)
	}
	if cmd.Wait() != nil {
		os.Exit(1)
	}
}

var must = testenv.Must

// place is a network namespace with an address.
type place struct {
	ns   *os.File
	addr netip.Addr
}

func openPlace(t testing.TB, path string, addr netip.Addr) place {
	t.Helper()
	ns, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { ns.Close() })
	return place{ns, addr}
}

func (p place) at(port uint16) netip.AddrPort { return netip.AddrPortFrom(p.addr, port) }

func (p place) sh(t testing.TB, script string) (out string) {
	t.Helper()
	must(t, inNamespace(p.ns, func() (err error) {
		out, err = run(context.Background(), nil, "sh", "-ec", script)
		return err
	}))
	return out
}

// newLAN gives the host a default route to a neighbour, which leads nowhere.
func newLAN(t testing.TB) (host, neighbour place) {
	t.Helper()
	host = openPlace(t, threadNamespace, netip.MustParseAddr("192.168.77.1"))
	must(t, inNewNamespace(func() (err error) {
		neighbour.ns, err = os.Open(threadNamespace)
		return err
	}))
	neighbour.addr = netip.MustParseAddr("192.168.77.2")
	must(t, netlink.LinkAdd(newVeth("lan", "lan", neighbour.ns, 1400)))
	t.Cleanup(func() { must(t, errors.Join(deleteLink("lan"), neighbour.ns.Close())) })
	must(t, errors.Join(sysctl("ipv4/ip_forward", "0"), disableIPv6("lan")))
	neighbour.sh(t, "ip link set lan up; ip addr add 192.168.77.2/24 dev lan; ip route add 10.0.0.0/8 via 192.168.77.1")
	host.sh(t, "ip link set lan up; ip addr add 192.168.77.1/24 dev lan; ip route add default via 192.168.77.2")
	return host, neighbour
}

// serve answers TCP and UDP at each port with the caller's address.
func (p place) serve(t testing.TB, ports ...uint16) {
	t.Helper()
	for _, port := range ports {
		var tcp *net.TCPListener
		var udp *net.UDPConn
		must(t, inNamespace(p.ns, func() (err error) {
			if tcp, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(p.at(port))); err == nil {
				udp, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(p.at(port)))
			}
			return err
		}))
		t.Cleanup(func() { tcp.Close(); udp.Close() })
		go func() {
			for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
				fmt.Fprint(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
				conn.Close()
			}
		}()
		go func() {
			buf := make([]byte, 1)
			for _, from, err := udp.ReadFromUDP(buf); err == nil; _, from, err = udp.ReadFromUDP(buf) {
				_, _ = udp.WriteTo([]byte(from.IP.String()), from)
			}
		}()
	}
}

func (p place) dial(network string, to netip.AddrPort) (conn net.Conn, err error) {
	err = inNamespace(p.ns, func() error {
		conn, err = net.DialTimeout(network, to.String(), 10*time.Second)
		return err
	})
	return conn, err
}

// ask returns a server's answer.
func ask(conn net.Conn) (string, error) {
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	if _, isUDP := conn.(*net.UDPConn); isUDP {
		if _, err := io.WriteString(conn, "?"); err != nil {
			return "", err
		}
	}
	buf := make([]byte, 64)
	n, err := conn.Read(buf)
	return string(buf[:n]), err
}

func (p place) call(network string, to netip.AddrPort) (string, error) {
	conn, err := p.dial(network, to)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return ask(conn)
}

// probe is a connection to a server that is listening, and whether it should get through.
type probe struct {
	from    place
	network string
	to      netip.AddrPort
	allowed bool
}

// check takes a denial only if it is a refusal, and not a timeout.
func check(probes ...probe) error {
	var errs []error
	for _, p := range probes {
		if _, err := p.from.call(p.network, p.to); p.allowed && err != nil || !p.allowed && !errors.Is(err, syscall.ECONNREFUSED) {
			errs = append(errs, fmt.Errorf("%s from %s to %s: want allowed = %v, got error %s", p.network, p.from.addr, p.to, p.allowed, fmt.Sprint(err)))
		}
	}
	return errors.Join(errs...)
}

func eventually(t *testing.T, probes ...probe) {
	t.Helper()
	testenv.Eventually(t, func() error { return check(probes...) })
}

// lacks returns an error if text does not hold all of parts.
func lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

// newConfig returns the i'th of several networks that can share the host, and tears it down.
func newConfig(t testing.TB, i int) Config {
	cfg := Config{
		Dir:         t.TempDir(),
		PodCIDR:     netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", 200+i)),
		ServiceCIDR: netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", 100+i)),
		APIPort:     6443,
	}
	t.Cleanup(func() { must(t, Teardown(context.Background(), cfg)) })
	return cfg
}
