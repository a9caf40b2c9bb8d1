apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server:e2b-builds
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates]
    verbs: [get, list, create, patch, delete]
  # A build's state and log.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, patch, delete]
  # The credentials for its image.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server:e2b-builds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:server:e2b-builds
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
