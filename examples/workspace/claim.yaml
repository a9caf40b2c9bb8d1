apiVersion: example.paddock.dev/v1
kind: AgentWorkspace
metadata: {name: dev}
spec:
  writeConnectionSecretToRef: {name: dev-connection}
