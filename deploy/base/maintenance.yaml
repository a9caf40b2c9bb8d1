apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:maintenance
rules:
  - apiGroups: [repairman.k8s.io]
    resources: [maintenancelimits, maintenancerequests, maintenanceselectors]
    verbs: [get, list, watch]
  - apiGroups: [repairman.k8s.io]
    resources: [maintenancerequests, maintenancelimits/status, maintenancerequests/status, maintenanceselectors/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [paddock-evictions]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:maintenance
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:maintenance
subjects:
  - kind: ServiceAccount
    name: paddock-server
    namespace: paddock-system
---
# For whoever maintains nodes. No kind here aggregates to the roles of a namespace, whose users could
# otherwise halt the whole cluster's maintenance with a selector.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:maintenance-requester
rules:
  - apiGroups: [repairman.k8s.io]
    resources: [maintenancerequests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [repairman.k8s.io]
    resources: [maintenancelimits, maintenanceselectors]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
# This checks the user's name and not a permission, which every administrator would have.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-maintenance-approval
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [repairman.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [maintenancerequests]
  validations:
    - expression: >-
        object.spec.state in ['Pending', 'Completed'] || oldObject != null && oldObject.spec.state != 'Pending' ||
        request.userInfo.username == 'system:serviceaccount:paddock-system:paddock-server'
      message: only Paddock may approve a request
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-maintenance-approval
spec:
  policyName: paddock-maintenance-approval
  validationActions: [Deny]
---
# The server fills this in, since it knows its own address and authority.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: paddock-evictions
