apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock:server-election
  namespace: paddock-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [paddock-server]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock:server-election
  namespace: paddock-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "paddock:server-election"}
subjects:
  - {kind: ServiceAccount, namespace: paddock-system, name: paddock-server}
---
apiVersion: v1
kind: Service
metadata:
  name: paddock-server
  namespace: paddock-system
spec:
  selector: {app.kubernetes.io/name: paddock-server}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paddock-server
  namespace: paddock-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: paddock-server}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: paddock-server
  namespace: paddock-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: paddock-server}
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: paddock-server, app.kubernetes.io/managed-by: paddock-operator}
    spec:
      serviceAccountName: paddock-server
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: paddock-server}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          args:
            - server
            - --leader-elect
            - --probe-listen=:7080
            - --tls-listen=:7443
            - --tls-cert=/etc/paddock/tls.crt
            - --tls-key=/etc/paddock/tls.key
            - --tls-ca=/etc/paddock/ca.crt
            - --webhook-address=paddock-server.paddock-system.svc:443
            - --node-ca=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            - --node-client-cert=/etc/paddock/client.crt
            - --node-client-key=/etc/paddock/client.key
          ports:
            - {name: probe, containerPort: 7080}
            - {name: https, containerPort: 7443}
          livenessProbe:
            httpGet: {path: /healthz, port: probe}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probe}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: certificates, mountPath: /etc/paddock, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: certificates, secret: {secretName: paddock-server}}
        - {name: tmp, emptyDir: {}}
