# The server derives the tokens of sandboxes from one Secret, which it makes at its first start.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:server-e2b
  namespace: paddock-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [e2b-token-key]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:server-e2b
  namespace: paddock-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: paddock:server-e2b
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
