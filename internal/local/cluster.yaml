# What one machine adds to the manifests of package deploy. It is a Go template.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: paddock-local
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels:
    kubernetes.io/service-name: kubernetes
addressType: IPv4
endpoints:
  - addresses: ["{{.Gateway}}"]
    conditions: {ready: true}
ports:
  - {name: https, protocol: TCP, port: {{.RelayPort}}}
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels:
    k8s-app: kube-dns
spec:
  clusterIP: "{{.DNSServiceIP}}"
  ports:
    - {name: dns, protocol: UDP, port: 53}
    - {name: dns-tcp, protocol: TCP, port: 53}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kube-dns
  namespace: kube-system
  labels:
    kubernetes.io/service-name: kube-dns
addressType: IPv4
endpoints:
  - addresses: ["{{.Gateway}}"]
    conditions: {ready: true}
ports:
  - {name: dns, protocol: UDP, port: 53}
  - {name: dns-tcp, protocol: TCP, port: 53}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock:coredns
rules:
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock:coredns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "paddock:coredns"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "paddock:coredns"}
---
# A sandbox waits on each write of these three, so they are exempt from priority and fairness.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: paddock
spec:
  matchingPrecedence: 10
  priorityLevelConfiguration: {name: exempt}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {namespace: paddock-system, name: paddock-server}}
        - {kind: Group, group: {name: "paddock:nodes"}}
        - {kind: User, user: {name: "system:kube-scheduler"}}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
---
# Any namespace may name these two classes, and the scheduler would evict its neighbours for it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-system-priority
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: "request.namespace == 'kube-system' || !object.spec.?priorityClassName.orValue('').startsWith('system-')"
      message: only Pods of kube-system may have a system priority class
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: paddock-system-priority
spec:
  policyName: paddock-system-priority
  validationActions: [Deny]
---
# Manifests that were written for another gVisor runtime run as they are.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor
handler: paddock
---
apiVersion: v1
kind: Namespace
metadata:
  name: agent-sandbox-system
---
# agent-sandbox's Python SDK port-forwards to this. The server stands in for its Pod.
apiVersion: v1
kind: Service
metadata:
  name: sandbox-router-svc
  namespace: agent-sandbox-system
spec:
  clusterIP: None
  selector: {paddock.dev/router: stand-in}
  ports:
    - {name: http, port: 8080}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:find-router
  namespace: agent-sandbox-system
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [sandbox-router-svc]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:find-router
  namespace: agent-sandbox-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "paddock:find-router"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
