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
      expression: "object.spec.purpose in ['Named', 'Rollback'] ? 'snapshot' : object.spec.purpose.lowerAscii()"
    # The labels that assign the new object to nodes, and those of the old one.
    - name: copies
      expression: >-
        [dyn(object), dyn(oldObject)].map(o, o == null || !has(o.metadata.labels) ? [] :
          o.metadata.labels.filter(key, key.endsWith('.node.paddock.dev/copy') && o.metadata.labels[key] == 'true'))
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
    - expression: >-
        variables.copies[0].all(label, label in variables.copies[1]) && variables.copies[1].all(label, label in variables.copies[0]) ||
        authorizer.group('paddock.dev').resource('sandboxsnapshots').check('bind').allowed()
      message: the labels that assign a snapshot to nodes are for Paddock to set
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
          ?o.?metadata.?annotations[?'paddock.dev/rollback-to'],
          ?o.?metadata.?annotations[?'paddock.dev/from-snapshot'],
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
      message: this needs the right to use the sandboxsnapshot that it names
      reason: Forbidden
    - expression: >-
        !object.?metadata.?annotations[?'paddock.dev/rollback-to'].hasValue() ||
        oldObject != null && oldObject.?metadata.?annotations[?'paddock.dev/rollback-to'] == object.?metadata.?annotations[?'paddock.dev/rollback-to'] ||
        authorizer.group('agents.x-k8s.io').resource('sandboxes').subresource('rollback').namespace(request.namespace).name(request.name).check('create').allowed()
      message: this needs the right to create sandboxes/rollback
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
  variables:
    - name: node
      expression: "request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) : ''"
    - name: took
      expression: has(oldObject.spec.source) && oldObject.spec.source.nodeName == variables.node
    - name: statuses
      expression: "[dyn(object), dyn(oldObject)].map(o, has(o.status) ? o.status : {})"
    - name: others
      expression: "variables.statuses.map(s, has(s.copies) ? s.copies.filter(node, node != variables.node) : [])"
  validations:
    - expression: >-
        variables.took || has(oldObject.metadata.labels) && (variables.node + '.node.paddock.dev/copy') in oldObject.metadata.labels &&
        oldObject.metadata.labels[variables.node + '.node.paddock.dev/copy'] == 'true'
      message: a node may report only on the snapshots that it holds
      reason: Forbidden
    - expression: >-
        variables.others[0] == variables.others[1] && (variables.took || variables.statuses.all(a, variables.statuses.all(b,
          a.all(field, field == 'copies' || field in b && a[field] == b[field]))))
      message: of a snapshot's copies a node may report only its own, and of a copy only that it has it
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-snapshot-status
spec:
  policyName: paddock-snapshot-status
  validationActions: [Deny]
---
# A Pod's annotation is its node's reason to be given a snapshot, and a write of status can change it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-snapshot-pod-status
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods/status]
  validations:
    - expression: "object.metadata.?annotations[?'paddock.dev/snapshot'] == oldObject.metadata.?annotations[?'paddock.dev/snapshot']"
      message: a write of status may not change the snapshot that a Pod starts from
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-snapshot-pod-status
spec:
  policyName: paddock-snapshot-pod-status
  validationActions: [Deny]
