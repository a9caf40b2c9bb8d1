# Volumes on a Paddock node's own disk. `paddock up` makes this the default class.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: paddock-local
provisioner: paddock.dev/local
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
allowedTopologies:
  - matchLabelExpressions:
      - key: paddock.dev/node
        values: ["true"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:node-storage
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:node-storage
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:node-storage
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: paddock:nodes
---
# RBAC cannot tell one node's volumes from another's. Without this a node could delete any volume,
# or make one that exposes another host's files or names a Secret that the node may then read.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-node-volumes
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [persistentvolumes]
  matchConditions:
    - name: paddock-node
      expression: "'paddock:nodes' in request.userInfo.groups"
  validations:
    - message: a Paddock node may change only local volumes that are pinned to it
      expression: >-
        [object, oldObject].all(pv, pv == null || (
          has(pv.spec.local) &&
          pv.spec.nodeAffinity.required.nodeSelectorTerms.all(term,
            has(term.matchExpressions) && term.matchExpressions.exists(e,
              e.key == 'kubernetes.io/hostname' && e.operator == 'In' &&
              e.values.all(name, 'system:node:' + name == request.userInfo.username)))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-node-volumes
spec:
  policyName: paddock-node-volumes
  validationActions: [Deny]
