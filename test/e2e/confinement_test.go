package e2e

import (
	"fmt"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

const (
	idlePod = `{runtimeClassName: paddock, automountServiceAccountToken: false, terminationGracePeriodSeconds: 0,
      containers: [{name: main, image: paddock.local/base, command: [sleep, infinity]}]}`
	// onlyPrivateHost reverses the defaults, so that a test can tell them, this and no network apart.
	onlyPrivateHost = `[{to: [{ipBlock: {cidr: ` + privateHost + `/32}}]}]`
)

func (u cliUser) applyTemplate(name, podMetadata, more string) {
	u.Helper()
	u.apply(fmt.Sprintf(`apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: %s}
spec: {podTemplate: {metadata: %s, spec: %s}, %s}`, name, podMetadata, idlePod, more))
}

func (u cliUser) applySandbox(name, podMetadata string) {
	u.Helper()
	u.apply(fmt.Sprintf(`apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: %s}
spec: {podTemplate: {metadata: %s, spec: %s}}`, name, podMetadata, idlePod))
}

func (u cliUser) applyEgressPolicy(name, selector, rules string) {
	u.Helper()
	u.apply(fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: %s}
spec: {podSelector: %s, policyTypes: [Egress], egress: %s}`, name, selector, rules))
}

// comesToFind waits for a change of policy to reach the node. The internet must be shut all along.
func (u cliUser) comesToFind(sandbox, private string) {
	u.Helper()
	harness.Eventually(u, func() error {
		got := u.must("exec", sandbox, "--", "python3", "-c", knock, outsideHost, privateHost)
		if !strings.HasPrefix(got, "shut ") {
			u.Fatalf("%s reached the internet", sandbox)
		}
		if got != "shut "+private {
			return fmt.Errorf("%s finds %q", sandbox, got)
		}
		return nil
	})
}

func TestADeletedPolicyOpensNothing(t *testing.T) {
	const policy = "shut-network-policy"
	u := newCLIUser(t)
	u.makeHosts()
	u.applyTemplate("shut", "{}", "networkPolicy: {egress: "+onlyPrivateHost+"}")
	for _, name := range []string{"running", "paused"} {
		u.must("create", name, "--template", "shut")
	}
	u.finds("running", "shut open", outsideHost, privateHost)
	u.sh("paused", "echo kept >/tmp/note")
	u.must("snapshot", "paused", "--name", "saved")
	u.must("pause", "paused")

	u.kubectl("delete", "sandboxtemplate", "shut", "--cascade=foreground")
	u.awaitCondition("sandbox/running", "NetworkPolicyMissing", "True")
	u.comesToFind("running", "shut")
	u.refuses(policy, "resume", "paused")
	u.refuses(policy, "fork", "running")
	u.refuses(policy, "create", "restored", "--from-snapshot", "saved")
	u.refuses(policy, "template", "create", "again", "--from-snapshot", "saved")

	u.applyEgressPolicy("new", "{}", onlyPrivateHost)
	u.comesToFind("running", "open")
	u.awaitCondition("sandbox/paused", "Stalled", "True NetworkPolicyMissing its ingress was limited by NetworkPolicy "+policy+", which is gone or no longer selects it: ")
	u.applyTemplate("shut", "{}", "networkPolicy: {}")
	u.awaitCondition("sandbox/paused", "Ready", "True")
	u.equal("the file", u.sh("paused", "cat /tmp/note"), "kept")
	u.finds("paused", "shut open", outsideHost, privateHost)
}

func TestACopyIsAsConfinedAsItsSource(t *testing.T) {
	const fromSnapshot = "{annotations: {paddock.dev/snapshot: saved}}"
	u := newCLIUser(t)
	u.makeHosts()
	u.applyEgressPolicy("limited", "{matchLabels: {net: limited}}", onlyPrivateHost)
	u.applyTemplate("unmanaged", "{}", "networkPolicyManagement: Unmanaged")
	u.must("create", "source", "--template", "unmanaged")
	u.kubectl("patch", "sandbox", "source", "--type=merge", "-p", `{"spec":{"podTemplate":{"metadata":{"labels":{"net":"limited"}}}}}`)
	u.awaitField("sandbox/source", ".status.confinement.egress.policies", "limited")
	u.must("snapshot", "source", "--name", "saved")

	u.must("template", "create", "copied", "--from-snapshot", "saved")
	u.must("pool", "create", "copied", "--template", "copied", "--size", "1")
	u.must("create", "restored", "--from-snapshot", "saved")
	for _, name := range []string{"restored", u.must("claim", "copied")} {
		u.finds(name, "shut open", outsideHost, privateHost)
	}

	u.applySandbox("unlabelled", fromSnapshot)
	u.awaitCondition("sandbox/unlabelled", "Stalled", "True NetworkPolicyMissing")
	u.apply("apiVersion: v1\nkind: Pod\nmetadata: {name: bare, annotations: {paddock.dev/snapshot: saved}}\nspec: " + idlePod)
	u.awaitField("pod/bare", ".status.message", "a NetworkPolicy limited its source's egress")
	u.applyTemplate("silent", fromSnapshot, "")
	u.refuses("give the template a networkPolicy", "create", "online", "--template", "silent")
	u.applyTemplate("chosen", fromSnapshot, "networkPolicy: {egress: [{to: [{ipBlock: {cidr: "+outsideHost+"/32}}]}]}")
	u.must("create", "online-by-choice", "--template", "chosen")
	u.finds("online-by-choice", "open shut", outsideHost, privateHost)

	u.kubectl("patch", "sandbox", "source", "--type=json", "-p", `[{"op":"remove","path":"/spec/podTemplate/metadata/labels"}]`)
	u.comesToFind("source", "shut")
}
