# For Prometheus. Bind it with a ClusterRoleBinding, since a RoleBinding grants no paths.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:metrics-reader
rules:
  - nonResourceURLs: [/metrics, /metrics/server, /metrics/nodes/*]
    verbs: [get]
  # To discover the nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
