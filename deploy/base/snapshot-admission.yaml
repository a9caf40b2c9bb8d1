# A snapshot is all of a sandbox's memory, so taking one and starting from one are rights of their own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-snapshot-capture
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [paddock.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sandboxsnapshots]
  variables:
    - name: subresource
      expression: "object.spec.purpose == 'Named' ? 'snapshot' : object.spec.purpose.lowerAscii()"
  validations:
    - expression: >-
        oldObject != null ||
        authorizer.group('agents.x-k8s.io').resource('sandboxes').subresource(variables.subresource)
        .namespace(request.namespace).name(object.spec.sandboxName).check('create').allowed()
      messageExpression: "'this needs the right to create sandboxes/' + variables.subresource + ' for ' + object.spec.sandboxName"
      reason: Forbidden
    # A source is UIDs, which know no namespace, so the right to write one must be cluster-wide.
    - expression: >-
        !has(object.spec.source) || (oldObject != null && has(oldObject.spec.source)) ||
        authorizer.group('paddock.dev').resource('sandboxsnapshots').check('bind').allowed()
      message: spec.source is for Paddock to fill in
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-snapshot-capture
spec:
  policyName: paddock-snapshot-capture
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-snapshot-use
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [agents.x-k8s.io, extensions.agents.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sandboxes, sandboxtemplates]
      - apiGroups: ["", apps, batch]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pods, podtemplates, replicationcontrollers, deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
  variables:
    # The snapshots that the new object names, and those that the old one did.
    - name: named
      expression: >-
        [dyn(object), dyn(oldObject)].map(o, o == null ? [] : [
          ?o.?metadata.?annotations[?'paddock.dev/pending-snapshot'],
          ?o.?metadata.?annotations[?'paddock.dev/snapshot'],
          ?o.?template.?metadata.?annotations[?'paddock.dev/snapshot'],
          ?o.?spec.?template.?metadata.?annotations[?'paddock.dev/snapshot'],
          ?o.?spec.?podTemplate.?metadata.?annotations[?'paddock.dev/snapshot'],
          ?o.?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?'paddock.dev/snapshot']
        ])
  validations:
    - expression: >-
        variables.named[0].all(name, name in variables.named[1] ||
        authorizer.group('paddock.dev').resource('sandboxsnapshots').namespace(request.namespace).name(name).check('use').allowed())
      messageExpression: "'this needs the right to use sandboxsnapshots named ' + variables.named[0].map(name, string(name)).join(' and ')"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-snapshot-use
spec:
  policyName: paddock-snapshot-use
  validationActions: [Deny]
---
# Kubernetes' own controllers make Pods from templates whose authors have been checked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:snapshot-user
rules:
  - apiGroups: [paddock.dev]
    resources: [sandboxsnapshots]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:snapshot-user
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: paddock:snapshot-user
subjects:
  - {kind: User, apiGroup: rbac.authorization.k8s.io, name: "system:kube-controller-manager"}
  - {kind: ServiceAccount, namespace: kube-system, name: cronjob-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: daemon-set-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: deployment-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: job-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: replicaset-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: replication-controller}
  - {kind: ServiceAccount, namespace: kube-system, name: statefulset-controller}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-snapshot-status
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [paddock.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [sandboxsnapshots/status]
  matchConditions:
    - name: from-a-node
      expression: request.userInfo.groups.exists(group, group in ['system:nodes', 'paddock:nodes'])
  validations:
    - expression: has(oldObject.spec.source) && request.userInfo.username == 'system:node:' + oldObject.spec.source.nodeName
      message: a node may report only on the snapshots that it holds
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-snapshot-status
spec:
  policyName: paddock-snapshot-status
  validationActions: [Deny]
