---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.23.0
  name: maintenanceselectors.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceSelector
    listKind: MaintenanceSelectorList
    plural: maintenanceselectors
    singular: maintenanceselector
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.limit
      name: Percent
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.limit
      name: Count
      type: integer
    - jsonPath: .status.error
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              limit:
                maximum: 100
                minimum: 0
                type: integer
              nodeSelector:
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            properties:
              error:
                type: string
              limit:
                type: integer
              nodes:
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
