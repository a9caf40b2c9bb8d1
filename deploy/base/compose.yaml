# The server looks for Crossplane before it runs compositions. Unlike the compose-* files, this
# one is for every cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server-crds
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server-crds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:server-crds"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-server}
