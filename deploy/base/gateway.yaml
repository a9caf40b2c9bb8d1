# One Secret for each remote cluster. A namespace of their own keeps the server's permission to read
# them from reaching any other Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: paddock-clusters
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:gateway
  namespace: paddock-clusters
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:gateway
  namespace: paddock-clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: paddock:gateway
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
