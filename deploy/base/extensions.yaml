apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server-extensions
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates, sandboxwarmpools]
    verbs: [get, list, watch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxwarmpools/status, sandboxclaims/status]
    verbs: [update]
  # Asked for by admission, to set blockOwnerDeletion on children.
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates/finalizers, sandboxwarmpools/finalizers, sandboxclaims/finalizers]
    verbs: [update]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server-extensions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:server-extensions
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:extensions-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates, sandboxwarmpools, sandboxclaims]
    verbs: [get, list, watch]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxwarmpools/scale]
    verbs: [get]
  - apiGroups: [paddock.dev]
    resources: [templatebuilds]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:extensions-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates, sandboxwarmpools, sandboxclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxwarmpools/scale]
    verbs: [get, update, patch]
  - apiGroups: [paddock.dev]
    resources: [templatebuilds]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
