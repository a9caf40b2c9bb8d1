# The definer makes a definition's CRDs, and the roles for them. RBAC cannot say "only those",
# so the policy below does. Like the composer, it is only ever impersonated, and has no account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:definer
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [create, patch, delete, escalate]
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:definer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:definer"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-definer}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-definer
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [customresourcedefinitions, clusterroles]
  matchConditions:
    - name: from-the-definer
      expression: request.userInfo.username == 'system:serviceaccount:paddock-system:paddock-definer'
  validations:
    - expression: >-
        request.kind.kind != 'CustomResourceDefinition' || [dyn(object), dyn(oldObject)].all(o, o == null ||
        o.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'CompositeResourceDefinition'))
      message: the definer may write only the CRDs of CompositeResourceDefinitions
      reason: Forbidden
    - expression: >-
        request.kind.kind != 'ClusterRole' || [dyn(object), dyn(oldObject)].all(o, o == null ||
        o.metadata.name.startsWith('paddock:composite:') && !has(o.aggregationRule) &&
        (!has(o.rules) || o.rules == null || o.rules.all(rule, rule.apiGroups.all(group,
        group.contains('.') && !group.matches('(^|\\.)(k8s\\.io|kubernetes\\.io)$') &&
        !(group in ['paddock.dev', 'apiextensions.crossplane.io']) && !group.endsWith('agents.x-k8s.io')))))
      message: the definer may write only the roles of CompositeResourceDefinitions, and for no group of Kubernetes' or Paddock's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-definer
spec:
  policyName: paddock-definer
  validationActions: [Deny]
