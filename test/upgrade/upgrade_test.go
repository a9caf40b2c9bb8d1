package upgrade

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"paddock.dev/paddock/test/harness"
)

const withVolume = `
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: with-volume}
spec:
  volumeClaimTemplates:
    - metadata: {name: work}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}
  podTemplate:
    spec:
      containers:
        - {name: main, image: paddock.local/base, command: [sleep, infinity], volumeMounts: [{name: work, mountPath: /work}]}
`

// With one node, a drain can only pause.
const drain = `
apiVersion: repairman.k8s.io/v1
kind: MaintenanceLimit
metadata: {name: node}
spec: {limit: 100}
---
apiVersion: repairman.k8s.io/v1
kind: MaintenanceRequest
metadata: {name: repair}
spec: {type: node, name: %s, drain: true}
`

func TestADataDirectoryOpensWhole(t *testing.T) {
	m := startRelease(t)
	workspace, madeBySDK := filepath.Join(m.release, "examples", "workspace"), filepath.Join(t.TempDir(), "made.json")

	m.kubectl("apply", "-f", workspace+"/definition.yaml", "-f", workspace+"/composition.yaml")
	running := m.createCounter("running", "--labels", "team=ml", "--ttl", "5h")
	deadline := m.field("sandbox/running", ".spec.shutdownTime")
	m.sh("running", "echo written >/root/note")
	m.paddock("snapshot", "running", "--name", "golden")
	fork := path.Base(m.paddock("fork", "running", "--ttl", "2h", "-o", "name"))
	m.paddock("create", "restored", "--from-snapshot", "golden")
	paused := m.createCounter("paused")
	m.paddock("pause", "paused")
	idle := m.createCounter("idle", "--idle", "3s")
	m.paddock("template", "create", "prepared", "--from-snapshot", "golden")
	m.paddock("pool", "create", "prepared", "--template", "prepared", "--size", "1")
	claimed := m.paddock("claim", "prepared", "--ttl", "5h")
	m.apply(withVolume)
	m.kubectl("wait", "--for=condition=Offered", "xrd/xagentworkspaces.example.paddock.dev", "--timeout=2m")
	m.kubectl("apply", "-f", workspace+"/claim.yaml")
	m.sdk("write", madeBySDK)
	m.kubectl("wait", "--for=condition=Ready", "sandbox/with-volume", "agentworkspace/dev", "--timeout=2m")
	m.sh("with-volume", "echo kept >/work/note")
	m.kubectl("wait", "--for=condition=Suspended", "sandbox/idle", "--timeout=2m")
	environment := m.sh("dev", "echo $CACHE_TOKEN | tee /tmp/token")
	key, token := m.Env("E2B_API_KEY"), m.Env("PADDOCK_TOKEN")
	m.check(m.Stop())

	m.startFrom(m.root)
	if said := m.Output(); strings.Contains(said, "could not") || strings.Contains(said, " lost ") {
		t.Errorf("paddock up said:\n%s", said)
	}
	if m.Env("E2B_API_KEY") != key || m.Env("PADDOCK_TOKEN") != token {
		t.Error("the API key or the token was replaced")
	}

	m.subtest("every sandbox has the phase that it was left in", func(m machine) {
		for name, phase := range map[string]string{
			"running": "Running", fork: "Running", "restored": "Running", claimed: "Running", "with-volume": "Running", "dev": "Running",
			"paused": "Paused", "idle": "Paused",
		} {
			m.awaitField("sandbox/"+name, ".status.phase", phase)
			m.matches("paddock ls", m.paddock("ls", name, "--no-headers"), name+" +"+phase)
		}
	})
	m.subtest("a sandbox that Ctrl-C paused", func(m machine) {
		m.counts("running", running, 2)
		m.matches("its file", m.sh("running", "cat /root/note"), "^written$")
		m.awaitField("sandbox/running", ".status.expiry.time", deadline)
		m.awaitField("sandbox/running", ".metadata.labels.team", "ml")
		m.counts(m.paddock("fork", "running", "-o", "name"), running, 3)
	})
	m.subtest("a paused sandbox", func(m machine) {
		// This drops every annotation, and must not drop the memory.
		m.Must(m.T, fmt.Sprintf(`{"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "metadata": {"name": "paused"}, "spec": %s}`,
			m.field("sandbox/paused", ".spec")), "kubectl", "replace", "-f", "-")
		m.paddock("resume", "paused")
		m.counts("paused", paused, 2)
	})
	m.subtest("an idle sandbox wakes, and pauses again", func(m machine) {
		m.counts("idle", idle, 2)
		m.awaitField("sandbox/idle", ".status.phase", "Paused")
	})
	m.subtest("a fork", func(m machine) {
		m.counts(fork, running, 2)
		m.awaitField("sandbox/"+fork, ".status.origin.sandbox", "running")
		end, err := time.Parse(time.RFC3339, m.field("sandbox/"+fork, ".status.expiry.time"))
		if left := time.Until(end); err != nil || left < time.Hour || left > 2*time.Hour+time.Second {
			m.Errorf("its lease of 2 h ends in %s (%v)", left, err)
		}
	})
	m.subtest("a named snapshot", func(m machine) {
		m.counts("restored", running, 2)
		m.awaitField("sandbox/restored", ".status.origin.snapshot", "golden")
		m.matches("paddock ls", m.paddock("ls", "snapshots"), "golden +Ready")
		m.paddock("create", "copy", "--from-snapshot", "golden")
		m.counts("copy", running, 2)
	})
	m.subtest("a template, its pool and a claim", func(m machine) {
		m.counts(claimed, running, 2)
		m.awaitField("sandboxwarmpool/prepared", ".status.readyReplicas", "1")
		m.counts(m.paddock("claim", "prepared"), running, 2)
		m.paddock("rm", claimed)
		m.matches("the claims", m.kubectl("get", "sandboxclaims", "-o", "name"), `^\S+$`)
	})
	m.subtest("a volume", func(m machine) { m.matches("its file", m.sh("with-volume", "cat /work/note"), "^kept$") })
	m.subtest("an environment", func(m machine) {
		m.kubectl("wait", "--for=condition=Ready", "agentworkspace/dev", "--timeout=2m")
		m.matches("its sandbox's file", m.sh("dev", "cat /tmp/token"), "^"+regexp.QuoteMeta(environment)+"$")
		// The Service's rules may trail its Pod's readiness.
		m.sh("dev", `curl -sSf --retry 30 --retry-delay 1 --retry-all-errors -H "Authorization: Bearer $(cat /tmp/token)" -X PUT -d 42 $CACHE_URL/answer`)
	})
	m.subtest("what the E2B SDK made", func(m machine) { m.sdk("check", madeBySDK) })
	m.subtest("no retired annotation is left", machine.checkAnnotations)

	m.subtest("the release's examples run unchanged", func(m machine) {
		for name, want := range map[string]string{
			"fork":  `Every check passed`,
			"fixes": `gregorian.patch passes.*no-centuries.patch fails.*only-400.patch fails.*year % 400 == 0\)`,
			"pool":  `(: prime 100000 is 1299709.*){2}`,
			"idle":  `visit 2.*Paused.*visit 3`,
			"app":   `Built in app-.*(1/1 +Running.*){2}Built in app-`,
		} {
			m.subtest(name, func(m machine) {
				m.Parallel()
				m.matches("its output", m.run(filepath.Join(m.release, "examples", name, "run")), want)
			})
		}
	})

	m.kubectl("delete", "--all-namespaces", "--all", "--wait=false", "agentworkspaces,sandboxwarmpools,sandboxclaims,sandboxes")
	m.check(m.Stop())
	m.Bin = filepath.Join(m.release, "bin")
	refusal := m.Paddock.Run(t, "", "paddock", "up", "--data-dir", m.DataDir, "--listen", m.Listen)
	m.matches("the release's answer to the migrated directory", refusal.String(), "exit code 1.*a newer Paddock wrote it")
}

func TestADrainInProgressEnds(t *testing.T) {
	m := startRelease(t)
	node, err := m.OwnNode()
	m.check(err)
	drained := m.createCounter("drained")
	m.apply(fmt.Sprintf(drain, node))
	m.kubectl("wait", "--for=condition=Drained", "maintenancerequest/repair", "--timeout=2m")
	m.kubectl("patch", "maintenancerequest/repair", "--type=merge", "-p", `{"spec": {"state": "InProgress"}}`)
	m.check(m.Stop())

	m.startFrom(m.root)
	m.awaitField("sandbox/drained", ".status.phase", "Paused")
	m.awaitField("maintenancerequest/repair", ".status.drain.paused[*].name", "drained")
	m.checkAnnotations()
	m.kubectl("delete", "maintenancerequest/repair")
	m.awaitField("sandbox/drained", ".status.phase", "Running")
	m.counts("drained", drained, 2)
}

// A cluster's upgrade is like this one: the daemons are replaced, and the sandboxes keep running.
func TestARunningSandboxIsAdopted(t *testing.T) {
	m := startRelease(t)
	identity := m.createCounter("kept")
	pod := m.field("pod/kept", ".metadata.uid")
	m.Kill()

	m.startFrom(m.root)
	m.counts("kept", identity, 2)
	m.awaitField("pod/kept", ".metadata.uid", pod)
	m.awaitField("sandbox/kept", ".status.phase", "Running")
	note := filepath.Join(t.TempDir(), "note")
	m.check(os.WriteFile(note, []byte("copied"), 0o600))
	m.paddock("cp", note, "kept:/root/note")
	m.paddock("pause", "kept")
	m.paddock("resume", "kept")
	m.counts("kept", identity, 3)
	m.paddock("cp", "kept:/root/note", note+"-back")
	back, err := os.ReadFile(note + "-back")
	m.check(err)
	m.matches("the file", string(back), "^copied$")
}

// volumeKey matches the annotation of a Pod that ends in the name of a volume's claim.
var volumeKey = regexp.MustCompile(`^(paddock.dev/e2b-volume)-.*`)

// checkAnnotations fails if any object has an annotation of Paddock's that the docs do not list.
func (m machine) checkAnnotations() {
	page, err := os.ReadFile(filepath.Join(m.root, "docs", "annotations.md"))
	m.check(err)
	kinds, err := discovery.NewDiscoveryClientForConfigOrDie(m.Config).ServerPreferredResources()
	m.check(err)
	harness.Eventually(m.T, func() (err error) {
		for _, group := range kinds {
			for _, kind := range group.APIResources {
				if !slices.Contains(kind.Verbs, "watch") { // It is not stored.
					continue
				}
				var list metav1.PartialObjectMetadataList
				list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, kind.Kind+"List"))
				m.check(m.Client.List(m.Context(), &list))
				for _, object := range list.Items {
					for key := range object.Annotations {
						listed := volumeKey.ReplaceAllString(key, "$1")
						if strings.HasPrefix(key, "paddock.dev/") && !strings.Contains(string(page), "`"+listed+"`") {
							err = errors.Join(err, fmt.Errorf("%s %s/%s has %s", kind.Kind, object.Namespace, object.Name, key))
						}
					}
				}
			}
		}
		return err
	})
}
