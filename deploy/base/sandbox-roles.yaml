apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:sandbox-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch]
  # It only reads, but every verb is a POST.
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/history]
    verbs: [create]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [get, list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:sandbox-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/pause, sandboxes/resume, sandboxes/fork, sandboxes/snapshot, sandboxes/proxy]
    verbs: [create]
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes/history, sandboxes/checkpoint, sandboxes/rollback, sandboxes/diff]
    verbs: [create]
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection, use]
  # Deleting a Sandbox waits for its Pod to go.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
