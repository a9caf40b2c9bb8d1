package harness

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"

	"github.com/vishvananda/netns"

	"paddock.dev/paddock/internal/agent/wire"
)

// HostIP is the test's own address on the network that joins it to its Nodes.
const HostIP = "192.168.77.1"

// lan is a bridge with a veth to the test's namespace and to each Node's. It has a namespace of its
// own, so that no host's packet filter applies to traffic that only crosses it.
type lan struct {
	namespace
	listeners []net.Listener
	accepting sync.WaitGroup
}

// namespace is a network namespace, which ends with its last process and descriptor.
type namespace struct{ netns.NsHandle }

func newNamespace() (ns namespace, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		home, homeErr := netns.Get()
		if err = homeErr; err != nil {
			return
		}
		defer home.Close()
		ns.NsHandle, err = netns.New()
		if err = errors.Join(err, netns.Set(home)); err == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return ns, err
}

func (ns namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.NsHandle) }

func (ns namespace) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + ns.path()}, args...)...)
}

func (ns namespace) ip(commands ...string) error {
	return batch(ns.command("ip", "-batch", "-"), commands)
}

func ip(commands ...string) error { return batch(exec.Command("ip", "-batch", "-"), commands) }

func batch(cmd *exec.Cmd, commands []string) error {
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}

func newLAN() (*lan, error) {
	ns, err := newNamespace()
	if err != nil {
		return nil, err
	}
	return &lan{namespace: ns}, errors.Join(
		ip("link add nodes type veth peer name host netns "+ns.path(), "address add "+HostIP+"/24 dev nodes", "link set nodes up"),
		ns.ip("link add switch type bridge", "link set host master switch up", "link set switch up"),
	)
}

// join makes a namespace that has an address on the LAN, through a port of that name.
func (l *lan) join(port string, address netip.Addr) (namespace, error) {
	ns, err := newNamespace()
	if err != nil {
		return ns, err
	}
	return ns, errors.Join(
		l.ip("link add "+port+" type veth peer name eth0 netns "+ns.path(), "link set "+port+" master switch up"),
		ns.ip("link set lo up", "address add "+address.String()+"/24 dev eth0", "link set eth0 up"),
	)
}

// expose joins each connection to a port of HostIP to a new one to whatever target then returns.
func (l *lan) expose(port int, target func() string) error {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", HostIP, port))
	if err != nil {
		return err
	}
	l.listeners = append(l.listeners, listener)
	l.accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				if upstream, err := net.Dial("tcp", target()); err == nil {
					defer upstream.Close()
					wire.Join(conn, upstream)
				}
			}()
		}
	})
	return nil
}

func (l *lan) close() error {
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
	l.accepting.Wait()
	return errors.Join(ip("link delete nodes"), l.Close())
}
