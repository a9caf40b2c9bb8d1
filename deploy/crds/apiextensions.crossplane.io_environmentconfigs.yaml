---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: environmentconfigs.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: EnvironmentConfig
    listKind: EnvironmentConfigList
    plural: environmentconfigs
    shortNames:
    - envcfg
    singular: environmentconfig
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          data:
            additionalProperties:
              x-kubernetes-preserve-unknown-fields: true
            type: object
          kind:
            type: string
          metadata:
            type: object
        type: object
    served: true
    storage: false
  - name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          data:
            additionalProperties:
              x-kubernetes-preserve-unknown-fields: true
            type: object
          kind:
            type: string
          metadata:
            type: object
        type: object
    served: true
    storage: true
