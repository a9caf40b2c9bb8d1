apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server-compose
rules:
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions, compositions, compositionrevisions, environmentconfigs]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions, compositeresourcedefinitions/status, compositions/status]
    verbs: [patch]
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositionrevisions, compositions/finalizers]
    verbs: [create, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:server-compose
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:server-compose"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-server}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:server-compose
  namespace: paddock-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [paddock-composer, paddock-definer]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:server-compose
  namespace: paddock-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "paddock:server-compose"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-server}
---
# The composer writes everything that a claim can cause.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:composer
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {paddock.dev/aggregate-to-composer: "true"}
    - matchLabels: {rbac.crossplane.io/aggregate-to-crossplane: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:composer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:composer"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-composer}
---
# Nothing here gives rights to others, or takes or uses a snapshot.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:composer-defaults
  labels:
    paddock.dev/aggregate-to-composer: "true"
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates, sandboxwarmpools, sandboxclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, secrets, services, serviceaccounts, persistentvolumeclaims, pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
