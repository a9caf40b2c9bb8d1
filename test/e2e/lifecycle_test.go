package e2e

import (
	"path"
	"strings"
	"testing"
	"time"
)

func TestReplacingAPausedSandboxKeepsItsMemory(t *testing.T) {
	u := newCLIUser(t)
	const manifest = `{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: dev}, spec: {podTemplate: {spec: {
  runtimeClassName: paddock, containers: [{name: main, image: paddock.local/base, command: [sleep, infinity]}]}}}}`
	u.apply(manifest)
	u.sh("dev", "echo work >/root/note")
	u.must("pause", "dev")
	u.equal("kubectl's row", strings.Fields(u.kubectl("get", "sandbox/dev", "--no-headers"))[1], "Paused")

	paddock.Must(t, manifest, "kubectl", u.args("replace", "-f", "-")...)
	u.equal("the file after a replace", u.sh("dev", "cat /root/note"), "work")

	u.must("pause", "dev")
	u.must("resume", "dev", "--discard")
	u.equal("the file after a discard", u.sh("dev", "ls /root/note 2>/dev/null || echo gone"), "gone")
}

func TestAForksLease(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("dev", 1)
	fork := func(flags ...string) string {
		return path.Base(u.must(append([]string{"fork", "dev", "-o", "name"}, flags...)...))
	}
	u.refuses("24h", "fork", "dev", "--ttl", "25h")

	// One that nobody asked for ends in a pause. It lasts for an hour, unless it is shortened.
	unasked := fork()
	u.kubectl("annotate", "--overwrite", "sandbox/"+unasked, "paddock.dev/lease=1s")
	u.awaitField("sandbox/"+unasked, ".status.phase", "Paused")
	u.prints("sandbox/"+unasked+" kept", "keep", unasked)
	u.must("resume", unasked)
	u.counts(unasked, identity, 2)
	u.prints(`\S+ +Running +- +dev +\w+`, "ls", unasked, "--no-headers")

	// One that was asked for ends in a deletion, but does not run during a pause.
	const lease = 15 * time.Second
	asked := fork("--ttl", lease.String())
	u.must("pause", asked)
	u.equal("the end of a paused fork", u.kubectl("get", "sandbox/"+asked, "-o", "jsonpath={.status.expiry.time}"), "")
	time.Sleep(lease)
	u.must("resume", asked)
	u.counts(asked, identity, 2)
	u.equal("the spec's shutdownTime", u.kubectl("get", "sandbox/"+asked, "-o", "jsonpath={.spec.shutdownTime}"), "")
	u.kubectl("wait", "--for=delete", "sandbox/"+asked, "--timeout=2m")

	extended := fork("--ttl", "10m")
	u.prints(`sandbox/\S+ kept, lease (47h|2d).*`, "keep", extended, "--for", "48h")
}

func TestCreatePutsLabelsOnThePodAndReservesOnlyWhenAsked(t *testing.T) {
	u := newCLIUser(t)
	// No machine could reserve this for a sandbox and its forks.
	u.must("create", "dev", "-l", "team=ml", "--cpu", "1000")
	child := path.Base(u.must("fork", "dev", "-o", "name"))
	for _, name := range []string{"dev", child} {
		u.equal("the label of Pod "+name, u.pod(name).Labels["team"], "ml")
	}
	u.refuses("Insufficient cpu", "create", "reserved", "--cpu", "1000", "--reserve")
}

func TestCreateTakesFromAPool(t *testing.T) {
	u := newCLIUser(t)
	u.must("template", "create", "plain")
	u.must("pool", "create", "plain", "--template", "plain", "--size", "1")
	member := path.Base(u.kubectl("get", "sandboxes", "-o", "name"))
	u.prints(`sandbox/`+member+` created, lease .+`, "create", "--template", "plain", "--ttl", "1h")
	u.must("pool", "rm", "plain")
	u.equal("its answer once the pool is gone", u.sh(member, "echo here"), "here")
}
