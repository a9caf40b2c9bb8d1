apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock-node
  namespace: paddock-system
---
# What every node shares: asking for an identity of its own, and reading what a network plugin and
# kube-proxy read. All else it does as system:node:NAME.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:node-host
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:node-host
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:node-host"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-node}
---
# These annotations decide who gets a node's identity and its traffic.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-node-assignment
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    - name: from-a-node
      expression: "'system:nodes' in request.userInfo.groups"
  validations:
    - message: only Paddock's operator may give a node a host or a Pod CIDR
      reason: Forbidden
      expression: >-
        ['paddock.dev/host', 'paddock.dev/pod-cidr'].all(key,
          object.metadata.?annotations[?key].orValue('') ==
          (oldObject == null ? '' : oldObject.metadata.?annotations[?key].orValue('')))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-node-assignment
spec:
  policyName: paddock-node-assignment
  validationActions: [Deny]
---
# Sandboxes outlive this container, since they are in the host's PID namespace and in cgroups of
# their own, and run programs that it has copied to the data directory.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: paddock-node
  namespace: paddock-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: paddock-node}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: paddock-node, app.kubernetes.io/managed-by: paddock-operator}
    spec:
      serviceAccountName: paddock-node
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      hostPID: true
      containers:
        - name: node
          args: [hosted-node, run, --host=$(HOST), --address=$(HOST_IP), --server-ca=/etc/paddock/ca.crt, --key-dir=/keys]
          env:
            - {name: HOST, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          # It listens once the operator has made its Node and approved its certificates.
          startupProbe:
            httpGet: {host: 127.0.0.1, path: /healthz}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          livenessProbe:
            httpGet: {host: 127.0.0.1, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
          # The default path would make a file in the host's /dev.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: authority, mountPath: /etc/paddock, readOnly: true}
            - {name: keys, mountPath: /keys}
            - {name: state, mountPath: /run/paddock}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: devices, mountPath: /dev}
      volumes:
        - {name: authority, configMap: {name: paddock-authority}}
        - {name: keys, emptyDir: {medium: Memory}}
        - {name: state, hostPath: {path: /run/paddock, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # The loop devices of volumes appear after the container has started.
        - {name: devices, hostPath: {path: /dev}}
