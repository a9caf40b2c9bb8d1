apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server-e2b
rules:
  - apiGroups: [paddock.dev]
    resources: [apikeys]
    verbs: [get, list, watch]
  # A namespace's label says whether its sandboxes may have public ports.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # A tenant gets the base template when it first asks for it.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server-e2b
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:server-e2b
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:keys-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [paddock.dev]
    resources: [apikeys]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
