# What a node needs beyond what the Node authorizer gives it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:node
rules:
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [get, list, watch]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots/status]
    verbs: [update]
  # For the address of a node to fetch a snapshot from.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Its UID tells this cluster's objects in a bucket from another's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:node
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: paddock:nodes
