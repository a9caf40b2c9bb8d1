apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: paddock
handler: paddock
scheduling:
  nodeSelector:
    paddock.dev/node: "true"
  tolerations:
    - key: paddock.dev/node
      operator: Exists
