# What runs before there is an Installation. The roles also get rules for the kinds of the children.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock-operator
  namespace: paddock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:operator
rules:
  - apiGroups: [paddock.dev]
    resources: [installations, installations/status, installations/finalizers]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [bind, escalate]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client, kubernetes.io/kubelet-serving]
    verbs: [approve]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    resourceNames: [agent-sandbox-controller]
    verbs: [list]
  # What uninstalling would lose.
  - apiGroups: [agents.x-k8s.io, paddock.dev, ""]
    resources: [sandboxes, sandboxsnapshots, persistentvolumes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:operator"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:operator
  namespace: paddock-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:operator
  namespace: paddock-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "paddock:operator"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: paddock-operator
  namespace: paddock-system
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: paddock-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: paddock-operator}
    spec:
      serviceAccountName: paddock-operator
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          args: [operator]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
