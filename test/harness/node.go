package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/local/pki"
	"paddock.dev/paddock/internal/node"
)

const nodePort = 10250

// Node is a real "paddock node" in a network namespace of its own, with its own identity, data
// directory and Pod CIDR. Its Pods are reached through the server, and have no DNS or Services.
type Node struct {
	Name string
	// Address is that of its API.
	Address netip.AddrPort
	DataDir string
	// RuntimeDir holds its build of gVisor, and Flags are added to "paddock node". They may be
	// changed before a Start.
	RuntimeDir string
	Flags      []string

	paddock *Paddock
	dir     string
	podCIDR netip.Prefix
	network namespace
	daemon  *process
}

// NewNode prepares a Node without starting it. See AddNodes.
func (p *Paddock) NewNode() (_ *Node, err error) {
	if err := errors.Join(p.ensureLAN(), p.cordonOwnNode(true)); err != nil {
		return nil, err
	}
	p.made++
	name, number := fmt.Sprint("node-", p.made), byte(p.made)
	ip := netip.MustParseAddr(HostIP).As4()
	ip[3] += number
	n := &Node{
		Name: name, Address: netip.AddrPortFrom(netip.AddrFrom4(ip), nodePort),
		DataDir: filepath.Join(p.root, name, "data"), RuntimeDir: filepath.Join(p.Bin, "libexec", "runtime"),
		paddock: p, dir: filepath.Join(p.root, name), podCIDR: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 64, 4 * number, 0}), 22),
	}
	if p.Bucket != "" {
		n.Flags = []string{"--bucket=" + p.Bucket}
	}
	if n.network, err = p.lan.join(name, n.Address.Addr()); err != nil {
		return nil, err
	}
	p.nodes = append(p.nodes, n)
	if err := os.MkdirAll(n.DataDir, 0o700); err != nil {
		return nil, err
	}
	// Hard links save each node the seconds that it takes to unpack the base image.
	if output, err := exec.Command("cp", "--archive", "--link", filepath.Join(p.DataDir, "node", "images"), n.DataDir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("copying images: %w: %s", err, output)
	}
	return n, n.writeCredentials()
}

// writeCredentials gives the node one client certificate, for the API server and for its peers.
func (n *Node) writeCredentials() error {
	caCert, certErr := os.ReadFile(n.paddock.pki("ca.crt"))
	caKey, keyErr := os.ReadFile(n.paddock.pki("ca.key"))
	ca := pki.Pair{Cert: caCert, Key: caKey}
	serving, servingErr := ca.Server(n.Name, n.Address.Addr().String())
	user, userErr := ca.Client("system:node:"+n.Name, "system:nodes", "paddock:nodes")
	err := errors.Join(certErr, keyErr, servingErr, userErr)
	for name, data := range map[string][]byte{"tls.crt": serving.Cert, "tls.key": serving.Key, "user.crt": user.Cert, "user.key": user.Key} {
		err = errors.Join(err, os.WriteFile(n.file(name), data, 0o600))
	}
	return errors.Join(err, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"c": {
			Server: fmt.Sprintf("https://%s:%d", HostIP, apiPort), TLSServerName: "kubernetes", CertificateAuthorityData: ca.Cert,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {ClientCertificateData: user.Cert, ClientKeyData: user.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
		CurrentContext: "c",
	}, n.file("kubeconfig")))
}

// Start runs the daemon, and returns once it serves and its Node is Ready. It may follow Stop or Kill.
func (n *Node) Start() error {
	p := n.paddock
	settings, err := p.settings()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := newProcess(n.network.command(append([]string{
		filepath.Join(p.Bin, "paddock"), "node", "--name=" + n.Name, "--kubeconfig=" + n.file("kubeconfig"),
		"--data-dir=" + n.DataDir, "--runtime-dir=" + n.RuntimeDir, "--import=" + filepath.Join(p.Bin, "libexec", "base-image.tar"),
		"--listen=" + n.Address.String(), "--tls-cert=" + n.file("tls.crt"), "--tls-key=" + n.file("tls.key"), "--client-ca=" + p.pki("node-client-ca.crt"),
		"--peer-cert=" + n.file("user.crt"), "--peer-key=" + n.file("user.key"), "--peer-ca=" + p.pki("ca.crt"),
		"--pod-cidr=" + n.podCIDR.String(), "--service-cidr=" + settings.ServiceCIDR, "--cluster-dns=" + n.podCIDR.Addr().Next().String(),
	}, n.Flags...)...))
	daemon.cmd.Stdout, daemon.cmd.Stderr = log, log
	if err := daemon.start(); err != nil {
		return err
	}
	n.daemon = daemon
	if err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, waitTimeout, true, n.isUp); err != nil {
		return fmt.Errorf("starting %s: %w, with this output:\n%s", n.Name, err, n.Log())
	}
	return nil
}

func (n *Node) isUp(ctx context.Context) (bool, error) {
	if n.daemon.exited() {
		return false, fmt.Errorf("it ended (%v)", n.daemon.cmd.ProcessState)
	}
	config, err := n.PeerTLS()
	if err != nil {
		return false, err
	}
	conn, refused := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", n.Address.String())
	if refused == nil {
		_ = conn.Close()
	}
	object, err := kube.Find[corev1.Node](ctx, n.paddock.Client, "", n.Name)
	return refused == nil && object != nil && kube.NodeReady(object), err
}

// PeerTLS returns what the node presents to other nodes, and whom it trusts.
func (n *Node) PeerTLS() (*tls.Config, error) {
	return transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: n.paddock.pki("ca.crt"), CertFile: n.file("user.crt"), KeyFile: n.file("user.key"),
	}})
}

// Stop ends the daemon as a service manager does. Its sandboxes keep running.
func (n *Node) Stop() error {
	if n.signal(syscall.SIGTERM); n.daemon.err != nil {
		return fmt.Errorf("stopping %s: %w, with this output:\n%s", n.Name, n.daemon.err, n.Log())
	}
	return nil
}

// PID is the process ID of the latest daemon.
func (n *Node) PID() int { return n.daemon.cmd.Process.Pid }

// Kill ends the daemon with SIGKILL. Its sandboxes keep running.
func (n *Node) Kill() { n.signal(syscall.SIGKILL) }

func (n *Node) signal(signal syscall.Signal) {
	if n.daemon != nil {
		_ = n.daemon.cmd.Process.Signal(signal) // It fails only if the process has exited.
		<-n.daemon.done
	}
}

// PowerOff ends the daemon and every sandbox, and leaves the disk. A Start is then a reboot.
func (n *Node) PowerOff() error {
	n.Kill()
	return node.Stop(context.Background(), n.DataDir)
}

// Connect connects the node to the network, or partitions it.
func (n *Node) Connect(connected bool) error {
	return n.paddock.lan.ip("link set " + n.Name + map[bool]string{true: " up", false: " down"}[connected])
}

// Lose destroys machines with their sandboxes and disks, and then deletes their Nodes and Pods, as a
// cloud's controller and the garbage collector would. It skips those that are lost already.
func Lose(nodes ...*Node) (err error) {
	for _, n := range nodes {
		p := n.paddock
		if !slices.Contains(p.nodes, n) {
			continue
		}
		p.nodes = slices.DeleteFunc(p.nodes, func(other *Node) bool { return other == n })
		err = errors.Join(err, n.PowerOff(), p.lan.ip("link delete "+n.Name), n.network.Close())
		_ = unix.Unmount(filepath.Join(n.DataDir, "network", "router.netns"), unix.MNT_DETACH) // It may never have started.
		if err = errors.Join(err, os.RemoveAll(n.dir)); !p.up.exited() {
			err = errors.Join(err, n.deregister(), p.cordonOwnNode(len(p.nodes) > 0))
		}
	}
	return err
}

func (n *Node) deregister() error {
	ctx, c := context.Background(), n.paddock.Client
	var pods corev1.PodList
	err := errors.Join(client.IgnoreNotFound(c.Delete(ctx, &corev1.Node{Name: n.Name})), c.List(ctx, &pods, client.MatchingFields{"spec.nodeName": n.Name}))
	for _, pod := range pods.Items {
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, &pod, client.GracePeriodSeconds(0))))
	}
	return err
}

// Log is what the node's daemons have printed.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logPath()) // There is none before the first Start.
	return string(text)
}

func (n *Node) logPath() string         { return filepath.Join(n.paddock.DataDir, "logs", n.Name+".log") }
func (n *Node) file(name string) string { return filepath.Join(n.dir, name) }
