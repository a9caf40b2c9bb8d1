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
          o.metadata.name == 'e2b-build-' + o.metadata.labels['paddock.dev/e2b-build'] &&
          (request.resource.resource == 'configmaps' || o.type == 'kubernetes.io/dockerconfigjson'))
      message: the server may write only the ConfigMaps and registry credentials of template builds
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-server-builds
spec:
  policyName: paddock-server-builds
  validationActions: [Deny]
