apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:server:e2b-builds
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxtemplates]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [paddock.dev]
    resources: [templatebuilds]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [paddock.dev]
    resources: [templatebuilds/status]
    verbs: [patch]
  # To migrate the builds that the second release stored.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, delete]
  # A build's registry credentials, and the values of its variables.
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
---
# RBAC cannot limit a right to a prefix, and the reply to a patch would show any Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-server-builds
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [configmaps, secrets]
  matchConditions:
    - name: from-the-server
      expression: request.userInfo.username == 'system:serviceaccount:paddock-system:paddock-server'
    - name: not-the-token-key
      expression: >-
        !(request.operation == 'CREATE' && request.resource.resource == 'secrets' && request.namespace == 'paddock-system' &&
          object.metadata.name == 'e2b-token-key' && object.type == 'Opaque')
  validations:
    - expression: >-
        [dyn(object), dyn(oldObject)].all(o, o == null ||
          has(o.metadata.labels) && 'paddock.dev/e2b-build' in o.metadata.labels &&
          (request.resource.resource == 'configmaps' || o.type in ['kubernetes.io/dockerconfigjson', 'paddock.dev/build-env']) &&
          o.metadata.name == 'e2b-build-' + o.metadata.labels['paddock.dev/e2b-build'] + (o.?type == optional.of('paddock.dev/build-env') ? '-env' : ''))
      message: the server may write only the ConfigMaps and Secrets of template builds
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-server-builds
spec:
  policyName: paddock-server-builds
  validationActions: [Deny]
---
# The server runs a build with its own rights, so its author must have the rights to do the same by hand.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-build-author
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [paddock.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [templatebuilds]
  matchConditions:
    - name: not-for-an-api-key
      expression: request.userInfo.username != 'system:serviceaccount:paddock-system:paddock-server'
    - name: spec-is-written
      expression: oldObject == null || object.spec != oldObject.spec
  # The cost limit of one expression allows two checks.
  validations:
    - expression: >-
        authorizer.group('agents.x-k8s.io').resource('sandboxes').namespace(request.namespace).check('create').allowed() &&
        authorizer.group('agents.x-k8s.io').resource('sandboxes').namespace(request.namespace).check('delete').allowed()
      message: a build needs the rights to create sandboxes and to delete sandboxes
      reason: Forbidden
    - expression: >-
        authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).check('create').allowed() &&
        authorizer.group('agents.x-k8s.io').resource('sandboxes').subresource('snapshot').namespace(request.namespace).check('create').allowed()
      message: a build needs the rights to create pods/exec and to create sandboxes/snapshot
      reason: Forbidden
    - expression: >-
        authorizer.group('paddock.dev').resource('sandboxsnapshots').namespace(request.namespace).check('use').allowed() &&
        authorizer.group('paddock.dev').resource('sandboxsnapshots').namespace(request.namespace).check('delete').allowed()
      message: a build needs the rights to use sandboxsnapshots and to delete sandboxsnapshots
      reason: Forbidden
    - expression: >-
        authorizer.group('extensions.agents.x-k8s.io').resource('sandboxtemplates').namespace(request.namespace).check('create').allowed() &&
        authorizer.group('extensions.agents.x-k8s.io').resource('sandboxtemplates').namespace(request.namespace).check('patch').allowed()
      message: a build needs the rights to create sandboxtemplates and to patch sandboxtemplates
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-build-author
spec:
  policyName: paddock-build-author
  validationActions: [Deny]
