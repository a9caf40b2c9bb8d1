package faults

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADamagedSnapshotIsRefusedUntilItIsRepaired(t *testing.T) {
	u := newTenant(t)
	u.must("create", "box")
	unchanged := u.remember("box")
	snapshot, dir := u.pause("box")
	layer := u.field("sandboxsnapshot/"+snapshot, ".status.layers[0].name")
	for name, fault := range map[string]string{layer: "is damaged", "layers.img": "has been altered", "checkpoint.img": "has been altered"} {
		path := filepath.Join(dir, name)
		whole, err := os.ReadFile(path)
		u.check(err)
		flipped := bytes.Clone(whole)
		flipped[len(flipped)/2] ^= 1
		u.check(os.WriteFile(path, flipped, 0o600))
		u.refuses(name+" "+fault, "resume", "box")
		u.check(os.WriteFile(path, whole, 0o600))
	}
	away := filepath.Join(mountPoint(), "away")
	u.check(os.Rename(dir, away))
	u.refuses("missing", "resume", "box")
	u.check(os.Rename(away, dir))

	u.must("resume", "box")
	unchanged()
}

func TestAQuotaRefusesSnapshotsAndNeverAPause(t *testing.T) {
	u := newTenant(t)
	u.kubectl("create", "quota", "snapshots", "--hard=paddock.dev/snapshots=1")
	u.must("create", "box")
	unchanged := u.remember("box")
	u.must("snapshot", "box", "--name", "first")
	u.refuses("exceeded quota", "snapshot", "box")
	u.must("pause", "box")
	u.must("resume", "box")
	unchanged()
	u.must("rm", "snapshot/first")
	u.must("snapshot", "box")
}

func TestAPauseSnapshotStaysWhileATemplateNamesIt(t *testing.T) {
	u := newTenant(t)
	u.must("create", "box")
	name, dir := u.pause("box")
	u.apply(`
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: saved}
spec:
  podTemplate:
    metadata: {annotations: {paddock.dev/snapshot: ` + name + `}}
    spec: {containers: [{name: main, image: paddock.local/base}]}
`)
	u.must("rm", "box")
	u.must("create", "later", "--template", "saved")
	u.must("rm", "later")
	u.kubectl("delete", "sandboxtemplate/saved")
	u.awaitEmpty(dir)
}

func TestANodeLeavesANewerDirectoryUntouched(t *testing.T) {
	u, dir := tenant{T: t}, t.TempDir()
	u.check(os.WriteFile(filepath.Join(dir, "paddock-format"), []byte("99\n"), 0o600))
	got := paddock.Run(t, "", "paddock", "node", "--data-dir", dir, "--kubeconfig", paddock.Env("KUBECONFIG"), "--name=n", "--runtime-dir=.",
		"--listen=127.0.0.1:0", "--tls-cert=c", "--tls-key=k", "--client-ca=a",
		"--pod-cidr=10.1.0.0/24", "--service-cidr=10.2.0.0/24", "--cluster-dns=10.2.0.10")
	if files := u.glob(dir + "/*"); got.Code == 0 || !strings.Contains(got.Stderr, "a newer Paddock") || len(files) != 1 {
		t.Errorf("the directory holds %q after %v", files, got)
	}
}
