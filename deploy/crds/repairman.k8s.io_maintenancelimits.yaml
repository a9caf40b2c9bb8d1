---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.23.0
  name: maintenancelimits.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceLimit
    listKind: MaintenanceLimitList
    plural: maintenancelimits
    singular: maintenancelimit
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - format: int32
      jsonPath: .spec.limit
      name: Percent
      type: integer
    - format: int32
      jsonPath: .status.limit
      name: Count
      type: integer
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
              policies:
                items:
                  enum:
                  - None
                  - NotReady
                  - Unschedulable
                  type: string
                type: array
            type: object
          status:
            properties:
              limit:
                type: integer
              slots:
                items:
                  properties:
                    node:
                      type: string
                    request:
                      type: string
                    since:
                      format: date-time
                      pattern: ^[-0-9]{10}T[:0-9]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    uid:
                      type: string
                  required:
                  - node
                  - request
                  - since
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unavailable:
                additionalProperties:
                  enum:
                  - None
                  - NotReady
                  - Unschedulable
                  type: string
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: a MaintenanceLimit is named after the type of request that it limits,
            and the only type is node
          rule: self.metadata.name == 'node'
    served: true
    storage: true
    subresources:
      status: {}
