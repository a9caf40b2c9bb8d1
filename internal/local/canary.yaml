# A policy that refuses one ConfigMap, with a message that is new at each start. It is a Go template.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "{{.Name}}"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: ["{{.Name}}"]}
  validations:
    - {expression: "false", message: "{{.Message}}"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "{{.Name}}"
spec:
  policyName: "{{.Name}}"
  validationActions: [Deny]
