# The server holds a namespace's snapshots to the limits in its ResourceQuotas.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:snapshot-quota
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:snapshot-quota
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:snapshot-quota
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
