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
---
# The server restores a template's snapshot with its own rights, so the template's author must have them too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: template-snapshot.paddock.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [extensions.agents.x-k8s.io]
        apiVersions: ["*"]
        resources: [sandboxtemplates]
        operations: [CREATE, UPDATE]
  variables:
    - name: snapshot
      expression: object.spec.podTemplate.?metadata.?annotations[?'paddock.dev/snapshot'].orValue('')
  validations:
    - expression: >-
        variables.snapshot == '' || (oldObject != null && oldObject.spec == object.spec) ||
        authorizer.group('paddock.dev').resource('sandboxsnapshots').namespace(request.namespace).name(variables.snapshot).check('use').allowed()
      messageExpression: "'starting from a snapshot needs the verb use on sandboxsnapshots/' + variables.snapshot"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: template-snapshot.paddock.dev
spec:
  policyName: template-snapshot.paddock.dev
  validationActions: [Deny]
