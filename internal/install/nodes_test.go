package install

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/testenv"
)

var must = testenv.Must

func daemonsOn(hosts ...string) (pods []corev1.Pod) {
	for _, host := range hosts {
		pods = append(pods, corev1.Pod{Spec: corev1.PodSpec{NodeName: host}})
	}
	return pods
}

func TestEachHostGetsItsOwnAddresses(t *testing.T) {
	cidr := netip.MustParsePrefix("10.0.0.0/20")
	nodes := []corev1.Node{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}, {Name: "d-paddock"}}
	for _, tc := range []struct {
		hosts []string
		want  string
		full  bool
	}{
		{[]string{"", "a", "a", "d"}, "a-paddock 10.0.0.0/21", false},
		{[]string{"a", "b", "c"}, "b-paddock 10.0.8.0/21", true},
	} {
		changes, err := decideNodes(cidr, nodes, daemonsOn(tc.hosts...))
		if len(changes) != 1 || (err != nil) != tc.full {
			t.Fatalf("%v: got %d changes and error %v", tc.hosts, len(changes), err)
		}
		node := changes[0].next
		if got := node.Name + " " + node.Annotations[paddockv1.PodCIDRAnnotation]; got != tc.want || !reflect.DeepEqual(node.Spec, corev1.NodeSpec{Taints: []corev1.Taint{nodeTaint}}) {
			t.Errorf("%v: got %q with %+v, want %q with just the taint", tc.hosts, got, node.Spec, tc.want)
		}
		nodes = append(nodes, *node)
	}
}

func TestOnlyTheHostsCordonEndsWithIt(t *testing.T) {
	for _, own := range []bool{false, true} {
		node := &corev1.Node{Annotations: map[string]string{}, Spec: corev1.NodeSpec{Unschedulable: own}}
		for _, cordoned := range []bool{false, true, true, false} {
			if followHost(node, &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordoned}}); node.Spec.Unschedulable != (own || cordoned) {
				t.Errorf("with its own cordon %v and the host's %v, got %v", own, cordoned, node.Spec.Unschedulable)
			}
		}
	}
}

func TestANodeGetsOnlyItsOwnIdentity(t *testing.T) {
	const client, serving = certificatesv1.KubeAPIServerClientSignerName, certificatesv1.KubeletServingSignerName
	host := &corev1.Node{Name: "a", Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "10.0.0.1"}}}}
	ours := &corev1.Node{Name: "a-paddock", Annotations: map[string]string{paddockv1.HostAnnotation: "a"}}
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	for _, tc := range []struct {
		signer, name, groups, ip, dns string
		node                          *corev1.Node
		allowed                       bool
	}{
		{client, "a-paddock", "system:nodes paddock:nodes", "", "", ours, true},
		{serving, "a-paddock", "system:nodes", "10.0.0.1", "", ours, true},
		{client, "b-paddock", "system:nodes paddock:nodes", "", "", ours, false},
		{client, "a", "system:nodes paddock:nodes", "", "", ours, false},
		{client, "a-paddock", "system:nodes paddock:nodes admins", "", "", ours, false},
		{client, "a-paddock", "system:nodes paddock:nodes", "", "", &corev1.Node{Name: "a-paddock"}, false},
		{client, "a-paddock", "system:nodes paddock:nodes", "", "", nil, false},
		{serving, "a-paddock", "system:nodes", "10.0.0.2", "", ours, false},
		{serving, "a-paddock", "system:nodes", "10.0.0.1", "kubernetes", ours, false},
		{"example.com/other", "a-paddock", "", "", "", ours, false},
	} {
		var ips []net.IP
		if tc.ip != "" {
			ips = append(ips, net.ParseIP(tc.ip))
		}
		request, err := certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + tc.name, Organization: strings.Fields(tc.groups)}, strings.Fields(tc.dns), ips)
		must(t, err)
		if err := checkRequest(&certificatesv1.CertificateSigningRequestSpec{SignerName: tc.signer, Request: request}, host, tc.node); (err == nil) != tc.allowed {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestCertificatesAreReplacedOnlyWhenDue(t *testing.T) {
	now := time.Now()
	first, err := certificates{}.renewed(now)
	must(t, err)
	for name, tc := range map[string]struct {
		change func(*certificates)
		later  time.Duration
		kept   [3]bool
	}{
		"fresh":             {func(*certificates) {}, 3 * renewalMargin, [3]bool{true, true, true}},
		"about to expire":   {func(*certificates) {}, 4*renewalMargin + time.Hour, [3]bool{true, false, false}},
		"a key was edited":  {func(c *certificates) { c.client.Key = c.serving.Key }, 0, [3]bool{true, true, false}},
		"no authority left": {func(c *certificates) { c.authority.Key = nil }, 0, [3]bool{}},
	} {
		certs := first
		tc.change(&certs)
		next, err := certs.renewed(now.Add(tc.later))
		must(t, err)
		if got := [3]bool{reflect.DeepEqual(next.authority, first.authority), reflect.DeepEqual(next.serving, first.serving), reflect.DeepEqual(next.client, first.client)}; got != tc.kept {
			t.Errorf("%s: kept %v, want %v", name, got, tc.kept)
		}
	}
}

func TestManifestsTakeOnlyAnInstallation(t *testing.T) {
	const inst = "{apiVersion: paddock.dev/v1alpha1, kind: Installation, metadata: {name: paddock}, spec: {serverReplicas: 3}}"
	for file, ok := range map[string]bool{
		inst: true, "": false, inst + "\n---\n" + inst: false, "{apiVersion: v1, kind: Pod}": false,
		strings.Replace(inst, "name: paddock", "name: other", 1): false,
	} {
		all, err := Manifests("image:1", strings.NewReader(file))
		if (err == nil) != ok || ok && !reflect.DeepEqual(all[len(all)-1].Object["spec"], map[string]any{"serverReplicas": int64(3)}) {
			t.Errorf("%q: got %d objects and error %v", file, len(all), err)
		}
	}
}
