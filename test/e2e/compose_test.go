package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func TestAgentWorkspace(t *testing.T) {
	const example = "../../examples/workspace/"
	u := newCLIUser(t)
	u.kubectl("apply", "-f", example+"definition.yaml", "-f", example+"composition.yaml")
	u.awaitCondition("xrd/xagentworkspaces.example.paddock.dev", "Offered", "True")
	u.kubectl("apply", "-f", example+"claim.yaml")
	u.awaitCondition("agentworkspace/dev", "Ready", "True")
	u.equal("status.sandbox", u.kubectl("get", "agentworkspace/dev", "-o", "jsonpath={.status.sandbox}"), "dev")

	published := func(key string) string {
		value, err := base64.StdEncoding.DecodeString(u.kubectl("get", "secret/dev-connection", "-o", "jsonpath={.data."+key+"}"))
		u.check(err)
		return string(value)
	}
	url, token := published("url"), published("token")
	// The Service's rules may trail its Pod's readiness.
	harness.Eventually(u, func() error {
		put := u.run("", "exec", "dev", "--", "curl", "-sSf", "-m", "5", "-H", "Authorization: Bearer "+token, "-X", "PUT", "-d", "42", url+"/answer")
		if put.Code != 0 {
			return fmt.Errorf("storing a value: %v", put)
		}
		return nil
	})
	u.equal("the value, by way of the volume", u.sh("dev", `curl -sSf -H "Authorization: Bearer $CACHE_TOKEN" $CACHE_URL/answer >/workspace/a; cat a`), "42")
	u.equal("status with no token", u.sh("dev", `curl -s -o /dev/null -w '%{http_code}' $CACHE_URL/answer`), "401")

	u.prints(`NAME .*
AgentWorkspace/dev .* True .*
└─ XAgentWorkspace/dev-\w+ .* True .*
   ├─ Secret/dev-cache .* credentials +True .*
   ├─ Deployment/dev-cache .* True .*
   ├─ Service/dev-cache .* True .*
   ├─ PersistentVolumeClaim/dev .* True .*
   └─ Sandbox/dev .* True .*`, "tree", "agentworkspace/dev")

	rendered := u.must("render", example+"claim.yaml", example+"composition.yaml", "--xrd", example+"definition.yaml")
	if !regexp.MustCompile(`(?s)kind: Sandbox\n.*storage: 256Mi`).MatchString(rendered) {
		t.Errorf("render printed:\n%s", rendered)
	}

	u.kubectl("delete", "xrd/xagentworkspaces.example.paddock.dev", "--timeout=90s")
	u.equal("what is left", u.kubectl("get", "sandboxes,deployments,services,pvc,secrets", "-o", "name"), "")
}
