# A policy that denies one ConfigMap, with reason Invalid. It is a Go template.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-admission-canary
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: ["{{.Name}}"]}
  validations:
    - {expression: "false", reason: Invalid}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-admission-canary
spec:
  policyName: paddock-admission-canary
  validationActions: [Deny]
