# Runs once on each host, after the node's own Pod has gone.
apiVersion: v1
kind: Pod
metadata:
  namespace: paddock-system
  labels: {app.kubernetes.io/name: paddock-cleaner, app.kubernetes.io/managed-by: paddock-operator}
spec:
  restartPolicy: OnFailure
  automountServiceAccountToken: false
  hostNetwork: true
  hostPID: true
  tolerations:
    - operator: Exists
  containers:
    - name: cleaner
      args: [hosted-node, remove]
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext: {privileged: true}
      volumeMounts:
        - {name: run, mountPath: /run}
        - {name: cgroups, mountPath: /sys/fs/cgroup}
  volumes:
    - {name: run, hostPath: {path: /run}}
    - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
