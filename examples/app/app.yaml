apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: NAMESPACE}
spec:
  replicas: 2
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels: {app: NAME}
      # Each replica starts with the snapshot's files, and with its server already running.
      annotations: {paddock.dev/snapshot: NAME}
    spec:
      # The container and its mounts must be those of the sandbox, which had no token.
      automountServiceAccountToken: false
      runtimeClassName: paddock
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: paddock.local/base
          command: [python3, -m, http.server, '8000', --directory, /srv]
---
apiVersion: v1
kind: Service
metadata: {name: NAME, namespace: NAMESPACE}
spec:
  selector: {app: NAME}
  ports:
    - {port: 80, targetPort: 8000}
