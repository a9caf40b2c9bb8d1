apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock-server
  namespace: paddock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/status]
    verbs: [patch]
  # Asked for by admission, to set blockOwnerDeletion on children.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/finalizers]
    verbs: [update]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/pause, sandboxes/fork, sandboxes/snapshot, sandboxes/rollback, sandboxes/recovery]
    verbs: [create]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [get, list, watch, create, patch, delete, use, bind]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods, services, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # Its UID tells this cluster's objects in a bucket from another's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:server
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
