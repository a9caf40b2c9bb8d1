package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

const kitchenSink = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: green}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {password: hunter2}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: sink}
spec:
  podTemplate:
    metadata: {labels: {team: blue}}
    spec:
      runtimeClassName: paddock
      terminationGracePeriodSeconds: 1
      securityContext: {fsGroup: 2000}
      initContainers:
        - name: prepare
          image: paddock.local/base
          command: [sh, -c, "echo prepared >>/out/steps; head -c 1M /dev/urandom >/out/blob"]
          volumeMounts: [{name: work, mountPath: /out}]
        - name: helper
          image: paddock.local/base
          restartPolicy: Always
          command: [python3, -m, http.server, "9000", -d, /served]
          ports: [{name: web, containerPort: 9000}]
          startupProbe: {httpGet: {port: web, path: /steps}}
          volumeMounts: [{name: work, mountPath: /served, readOnly: true}]
      containers:
        - name: main
          image: paddock.local/base
          command: [sh, -c]
          args: ["echo hello $(COLOUR); exec sleep infinity"]
          workingDir: /work
          envFrom: [{secretRef: {name: keys}, prefix: KEY_}]
          env:
            - {name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}
            - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          lifecycle: {postStart: {exec: {command: [sh, -c, "echo started >>/work/steps"]}}}
          readinessProbe: {exec: {command: [test, -e, /work/steps]}}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: fast, mountPath: /fast}
            - {name: settings, mountPath: /config}
            - {name: keys, mountPath: /keys}
            - {name: self, mountPath: /self}
        - name: guest
          image: paddock.local/base
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: fast, mountPath: /shared}]
      volumes:
        - {name: work, emptyDir: {sizeLimit: 8Mi}}
        - {name: fast, emptyDir: {medium: Memory}}
        - {name: settings, configMap: {name: settings}}
        - {name: keys, secret: {secretName: keys}}
        - {name: self, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
`

func TestTheWholePodSurvivesPauseAndFork(t *testing.T) {
	u := newCLIUser(t)
	u.apply(kitchenSink)
	u.awaitCondition("sandbox/sink", "Ready", "True")
	u.equal("log", u.kubectl("logs", "sink", "-c", "main"), "hello green")
	blob := u.sh("sink", "echo shared >/fast/note; echo shm >/dev/shm/note; setsid sleep 1000 </keys/password >/dev/null 2>&1 & md5sum <blob")

	check := func(name string) {
		t.Helper()
		u.equal("what "+name+" sees", u.sh(name, `
			echo $COLOUR $KEY_password $NAME $PWD
			cat /config/colour /keys/password /self/name; echo
			curl -s localhost:9000/steps | xargs
			md5sum <blob
			head -c 9M /dev/zero 2>&1 >big | grep -o 'No space'; rm big`),
			fmt.Sprintf("green hunter2 %s /work\ngreenhunter2%[1]s\nprepared started\n%s\nNo space", name, blob))
		u.equal("what the guest of "+name+" may do", u.must("exec", name, "-c", "guest", "--", "sh", "-c", `
			id -u; id -G; cat /shared/note /dev/shm/note
			touch /home/user/file 2>&1 | grep -o Read-only
			sudo -n true 2>/dev/null || echo no sudo
			curl -s -m 5 localhost:49983/health -w '%{http_code}\n' || true`),
			"1000\n1000 2000\nshared\nshm\nRead-only\nno sudo\n000")
	}
	check("sink")
	u.must("pause", "sink")
	u.must("resume", "sink")
	check("sink")
	child := filepath.Base(u.must("fork", "sink", "-o", "name"))
	check(child)

	const token = "cat /var/run/secrets/kubernetes.io/serviceaccount/token"
	if u.sh("sink", token) == u.sh(child, token) {
		t.Error("the fork has its parent's token")
	}
	u.kubectl("patch", "configmap/settings", "-p", `{"data":{"colour":"red"}}`)
	u.await("red", "exec", child, "-c", "main", "--", "cat", "/config/colour")

	u.must("create", "plain")
	u.equal("mount points of another Pod on the same image", u.sh("plain", "ls -d /config /keys /run/secrets 2>/dev/null || true"), "")
}

// podManifest is a Pod of one container, with further lines for the Pod and for the container.
func podManifest(name, script, podFields, containerFields string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {
  containers: [{name: main, image: paddock.local/base, command: [bash, -c, %q], %s}], %s}}`, name, script, containerFields, podFields)
}

func TestWhatANodeCannotHonourIsRefusedByName(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("host", "true", "hostNetwork: true, volumes: [{name: v, hostPath: {path: /}}]", "tty: true"))
	u.awaitField("pod/host", ".status.reason", "Unsupported")
	for _, field := range []string{"spec.hostNetwork", "spec.volumes[0].hostPath", "spec.containers[0].tty"} {
		u.awaitField("pod/host", ".status.message", field)
	}
}

func TestRestartPolicies(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("never", "echo why >/dev/termination-log; exit 3", "restartPolicy: Never", ""))
	u.apply(podManifest("retry", "echo run $(ls /tmp | wc -l); test -e /tmp/once || { touch /tmp/once; exit 1; }", "restartPolicy: OnFailure", ""))
	u.apply(podManifest("always", "true", "", ""))
	u.apply(podManifest("unhealthy", "sleep infinity", "", "livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1}"))
	u.apply(podManifest("late", "sleep infinity", "activeDeadlineSeconds: 1", ""))

	u.await("Failed 3 why", "get", "pod/never", "-o", "jsonpath={.status.phase} {.status.containerStatuses[0].state.terminated['exitCode','message']}")
	u.await("Succeeded 1", "get", "pod/retry", "-o", "jsonpath={.status.phase} {.status.containerStatuses[0].restartCount}")
	u.equal("logs of both runs", u.kubectl("logs", "retry", "--previous")+", "+u.kubectl("logs", "retry"), "run 0, run 1")
	u.await("CrashLoopBackOff", "get", "pod/always")
	u.awaitField("pod/unhealthy", ".status.containerStatuses[0].lastState.terminated.exitCode", "143")
	u.await("liveness probe failed", "events", "--for", "pod/unhealthy")
	u.awaitField("pod/late", ".status.reason", "DeadlineExceeded")
}

func TestAContainerWaitsForItsSecret(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("patient", "echo $word", "restartPolicy: Never", "envFrom: [{secretRef: {name: later}}]"))
	u.await("CreateContainerConfigError", "get", "pod/patient")
	u.kubectl("create", "secret", "generic", "later", "--from-literal=word=here")
	u.await("here", "logs", "patient")
}

func TestTerminationIsGraceful(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("polite", "trap 'cat /tmp/hook; echo bye; exit' TERM; echo up; sleep infinity & wait", "",
		"lifecycle: {preStop: {exec: {command: [sh, -c, 'echo hook >/tmp/hook']}}}"))
	u.apply(podManifest("stubborn", "trap '' TERM; echo up; sleep infinity", "terminationGracePeriodSeconds: 1", ""))
	u.await("up", "logs", "polite")
	u.await("up", "logs", "stubborn")

	follow := paddock.Command(t.Context(), "kubectl", u.args("logs", "-f", "polite")...)
	pipe, err := follow.StdoutPipe()
	u.check(err)
	u.check(follow.Start())
	log := bufio.NewReader(pipe)
	u.awaitText(log, "up\n")
	u.kubectl("delete", "pod", "polite", "stubborn", "--timeout=20s")
	rest, _ := io.ReadAll(log)
	u.equal("last words", string(rest), "hook\nbye\n")
	u.check(follow.Wait())
}

func TestKubectlReachesIntoAPod(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "web", "--", "python3", "-m", "http.server", "-b", "127.0.0.1", "-d", "/tmp", "8000")
	file := filepath.Join(t.TempDir(), "page")
	u.check(os.WriteFile(file, seededBytes(1<<20), 0o600))
	u.kubectl("cp", file, "web:/tmp/page")
	u.sh("web", "until curl -so /dev/null localhost:8000; do sleep 0.05; done")

	forward := paddock.Command(t.Context(), "kubectl", u.args("port-forward", "pod/web", ":8000", ":49983")...)
	pipe, err := forward.StdoutPipe()
	u.check(err)
	u.check(forward.Start())
	t.Cleanup(func() { _ = forward.Wait() })
	address := map[string]string{}
	for lines := bufio.NewScanner(pipe); len(address) < 2 && lines.Scan(); {
		if m := regexp.MustCompile(`(127\.0\.0\.1:\d+) -> (\d+)`).FindStringSubmatch(lines.Text()); m != nil {
			address[m[2]] = "http://" + m[1]
		}
	}
	response, err := http.Get(address["8000"] + "/page")
	u.check(err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); string(page) != string(seededBytes(1<<20)) {
		t.Errorf("the forwarded page has %d bytes, and is not the one that was copied in", len(page))
	}
	if response, err := http.Get(address["49983"] + "/health"); err == nil {
		response.Body.Close()
		t.Error("port-forward reaches the agent, which would make it as strong as exec")
	}
}

func TestClaimsKeepTheirFiles(t *testing.T) {
	u := newCLIUser(t)
	u.apply(`
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: stored}
spec:
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 64Mi}}}
  podTemplate:
    spec:
      containers: [{name: main, image: paddock.local/base, volumeMounts: [{name: data, mountPath: /data}]}]
`)
	u.awaitCondition("sandbox/stored", "Ready", "True")
	u.sh("stored", "echo kept >/data/note; echo dropped >/note; setsid sleep 1000 >>/data/note 2>&1 &")
	u.refuses("writable", "fork", "stored")
	u.must("pause", "stored")
	u.must("resume", "stored")
	u.equal("after a pause", u.sh("stored", "cat /data/note /note"), "kept\ndropped")

	u.kubectl("patch", "sandbox/stored", "--type=merge", "-p", `{"spec":{"operatingMode":"Suspended"}}`)
	u.awaitCondition("sandbox/stored", "Suspended", "True")
	u.must("resume", "stored")
	u.equal("after a suspension", u.sh("stored", "cat /data/note /note 2>/dev/null || true"), "kept")

	volume := u.kubectl("get", "pvc/data-stored", "-o", "jsonpath={.spec.volumeName}")
	u.must("rm", "stored")
	harness.Eventually(t, func() error {
		if strings.Contains(u.kubectl("get", "pv"), volume) {
			return fmt.Errorf("volume %s outlives its Sandbox", volume)
		}
		return nil
	})
}

func TestWorkloadsAndServices(t *testing.T) {
	u := newCLIUser(t)
	u.kubectl("create", "deployment", "web", "--image=paddock.local/base", "--replicas=2", "--port=8000", "--", "python3", "-m", "http.server", "-d", "/etc")
	u.kubectl("expose", "deployment", "web", "--port=80", "--target-port=8000")
	u.apply(`
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: paddock.local/base, command: [python3, -m, http.server, -d, /etc]}]}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: served}
spec:
  service: true
  podTemplate: {spec: {containers: [{name: main, image: paddock.local/base, command: [python3, -m, http.server, -d, /etc]}]}}
`)
	u.kubectl("rollout", "status", "deployment/web", "--timeout=60s")
	u.awaitCondition("sandbox/served", "Ready", "True")
	fqdn := u.kubectl("get", "sandbox/served", "-o", "jsonpath={.status.serviceFQDN}")
	u.kubectl("create", "job", "visit", "--image=paddock.local/base", "--", "sh", "-c", `
		for host in web db-0.db:8000 `+fqdn+`:8000; do until curl -sf -m 2 $host/hostname; do sleep 0.2; done; done | cut -d- -f1 | xargs
		cd /var/run/secrets/kubernetes.io/serviceaccount
		curl -s --cacert ca.crt -H "Authorization: Bearer $(cat token)" https://$KUBERNETES_SERVICE_HOST/version | grep -c gitVersion`)
	u.awaitCondition("job/visit", "Complete", "True")
	u.equal("what the Job reached", u.kubectl("logs", "job/visit"), "web db served\n1")
}
