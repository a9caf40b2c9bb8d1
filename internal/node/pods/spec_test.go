package pods

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime"
)

func TestUnsupported(t *testing.T) {
	for spec, want := range map[string]string{
		`{containers: [{name: a, securityContext: {privileged: false}, ports: [{containerPort: 80}]}], hostPID: false, securityContext: {}}`: "",
		`{containers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi}}}], securityContext: {seccompProfile: {type: RuntimeDefault}}}`:   "",

		`{containers: [{name: a}], hostNetwork: true, shareProcessNamespace: true}`:      "spec.hostNetwork spec.shareProcessNamespace",
		`{containers: [{name: a}, {name: b, securityContext: {privileged: true}}]}`:      "spec.containers[1].securityContext.privileged",
		`{initContainers: [{name: a, ports: [{containerPort: 80, hostPort: 80}]}]}`:      "spec.initContainers[0].ports[0].hostPort",
		`{containers: [{name: a, resources: {limits: {example.com/gpu: 1}}}]}`:           "spec.containers[0].resources.limits[example.com/gpu]",
		`{containers: [{name: a, livenessProbe: {httpGet: {port: 80, host: example}}}]}`: "spec.containers[0].livenessProbe.httpGet.host",
		`{securityContext: {sysctls: [{name: kernel.shmmax, value: "1"}]}}`:              "spec.securityContext.sysctls",
		`{containers: [` + strings.Repeat("{name: a},", 17) + `]}`:                       "spec.containers",
	} {
		var fields []string
		for _, err := range unsupported(podOf(t, spec)) {
			fields = append(fields, err.Field)
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestUnsupportedVolumes(t *testing.T) {
	pod := podOf(t, strings.ReplaceAll(`{
		volumes: [
			{name: a, hostPath: {path: /data}},
			{name: b, emptyDir: {medium: HugePages, mode: 0}},
			{name: c, projected: {sources: [configMap: {name: c, items: [{key: k, path: p, user: 1}]}, clusterTrustBundle: {path: p}]}},
			{name: d, persistentVolumeClaim: {claimName: c, readOnly: true}},
			{name: e, downwardAPI: {items: [{path: p, resourceFieldRef: {containerName: c, resource: limits.cpu, divisor: 1m}}]}}],
		initContainers: [{name: i, volumeDevices: [{name: d, devicePath: /d}]}],
		containers: [{name: c, volumeMounts: [
			{name: b, mountPath: /a, subPath: x},
			{name: b, mountPath: /b, subPathExpr: x},
			{name: d, mountPath: /c, subPath: x, mountPropagation: None, readOnly: true, recursiveReadOnly: Enabled},
			{name: d, mountPath: /d, mountPropagation: Bidirectional, bindMountOptions: [noexec]}]}]}`, "\t", " "))
	var got []string
	for _, err := range unsupported(pod) {
		got = append(got, strings.TrimPrefix(err.Field, "spec."))
	}
	want := []string{
		"volumes[0].hostPath", "volumes[1].emptyDir.mode",
		"volumes[2].projected.sources[0].configMap.items[0].user", "volumes[2].projected.sources[1].clusterTrustBundle",
		"initContainers[0].volumeDevices", "containers[0].volumeMounts[3].bindMountOptions",
		"volumes[1].emptyDir.medium", "containers[0].volumeMounts[0].subPath", "containers[0].volumeMounts[1].subPathExpr",
		"containers[0].volumeMounts[3].mountPropagation",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLimits(t *testing.T) {
	const mi = 1 << 20
	const limited = "resources: {limits: {cpu: 500m, memory: 100Mi}, requests: {cpu: 500m}}"
	for spec, want := range map[string]runtime.Limits{
		`{containers: [{name: a}]}`: {MemoryBytes: 1000 * mi, CPUShares: 102},
		`{containers: [{name: a, resources: {requests: {memory: 3000Mi}}}]}`:      {MemoryBytes: 3000 * mi, CPUShares: 102},
		`{containers: [{name: a, ` + limited + `}, {name: b, ` + limited + `}]}`:  {MemoryBytes: 200 * mi, MilliCPU: 1000, CPUShares: 1024},
		`{containers: [{name: a, ` + limited + `}, {name: b}]}`:                   {MemoryBytes: 1100 * mi, CPUShares: 512},
		`{containers: [{name: a, ` + limited + `}], initContainers: [{name: i}]}`: {MemoryBytes: 100 * mi, MilliCPU: 500, CPUShares: 512},
		`{containers: [{name: a}], ` + limited + `}`:                              {MemoryBytes: 100 * mi, MilliCPU: 500, CPUShares: 512},
	} {
		if got := limitsOf(podOf(t, spec), Defaults{MemoryBytes: 1000 * mi}); got != want {
			t.Errorf("%s: got %+v, want %+v", spec, got, want)
		}
	}
}

func TestConfine(t *testing.T) {
	lookup := func(name string) (image.User, error) {
		return map[string]image.User{"app": {UID: 5, GID: 6, Groups: []uint32{7}}, "9": {UID: 9}}[name], nil
	}
	for _, tc := range []struct {
		pod, container, imageUser string
		want                      specs.User
		refused                   bool
	}{
		{want: specs.User{AdditionalGids: []uint32{0}}},
		{imageUser: "app", pod: "fsGroup: 2, supplementalGroups: [7, 8]", want: specs.User{UID: 5, GID: 6, AdditionalGids: []uint32{2, 6, 7, 8}}},
		{imageUser: "app", pod: "supplementalGroupsPolicy: Strict", want: specs.User{UID: 5, GID: 6, AdditionalGids: []uint32{6}}},
		{imageUser: "app", pod: "runAsUser: 1, runAsGroup: 3", container: "runAsUser: 9", want: specs.User{UID: 9, GID: 3, AdditionalGids: []uint32{3}}},
		{pod: "runAsNonRoot: true", refused: true},
	} {
		pod := podOf(t, "{securityContext: {"+tc.pod+"}, containers: [{name: a, securityContext: {"+tc.container+"}}]}")
		var got runtime.Container
		err := confine(&got, pod, &pod.Spec.Containers[0], tc.imageUser, lookup)
		if diff := cmp.Diff(tc.want, got.User); diff != "" || (err != nil) != tc.refused {
			t.Errorf("%+v: error %v, %s", tc, err, diff)
		}
	}
}

func TestCapabilities(t *testing.T) {
	granted := func(change string) []string {
		return capabilities(podOf(t, "{containers: [{name: a, securityContext: {capabilities: {"+change+"}}}]}").Spec.Containers[0].SecurityContext.Capabilities)
	}
	if got := granted("drop: [ALL], add: [net_bind_service]"); !slices.Equal(got, []string{"CAP_NET_BIND_SERVICE"}) {
		t.Errorf("one added to none: %v", got)
	}
	if got := granted("add: [ALL], drop: [CAP_CHOWN]"); slices.Contains(got, "CAP_CHOWN") || !slices.Contains(got, "CAP_SYS_ADMIN") {
		t.Errorf("one dropped from all: %v", got)
	}
	if got := granted(""); !slices.Contains(got, "CAP_CHOWN") || slices.Contains(got, "CAP_SYS_ADMIN") {
		t.Errorf("the default: %v", got)
	}
}

func TestNameFiles(t *testing.T) {
	const local = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	for spec, want := range map[string]map[string]string{
		`{}`: {
			"hostname": "box\n", "hosts": local + "10.0.0.9\tbox\n",
			"resolv.conf": "nameserver 10.1.0.10\nsearch team.svc.zone svc.zone zone\noptions ndots:5\n",
		},
		`{hostname: h, subdomain: s, setHostnameAsFQDN: true, hostAliases: [{ip: 10.2.0.1, hostnames: [p, q]}],
		  dnsConfig: {searches: [more], options: [{name: ndots, value: "1"}, {name: edns0}]}}`: {
			"hostname": "h.s.team.svc.zone\n", "hosts": local + "10.0.0.9\th.s.team.svc.zone h\n10.2.0.1\tp q\n",
			"resolv.conf": "nameserver 10.1.0.10\nsearch team.svc.zone svc.zone zone more\noptions ndots:1 edns0\n",
		},
		`{dnsPolicy: None, dnsConfig: {nameservers: [10.3.0.1]}}`: {
			"hostname": "box\n", "hosts": local + "10.0.0.9\tbox\n", "resolv.conf": "nameserver 10.3.0.1\n",
		},
	} {
		got := nameFiles(podOf(t, strings.ReplaceAll(spec, "\t", " ")), "10.0.0.9", DNS{netip.MustParseAddr("10.1.0.10"), "zone"})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
}
