---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.23.0
  name: maintenancerequests.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceRequest
    listKind: MaintenanceRequestList
    plural: maintenancerequests
    singular: maintenancerequest
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.name
      name: Name
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=='Waiting')].reason
      name: Wait
      type: string
    - jsonPath: .status.conditions[?(@.type=='Drained')].reason
      name: Drain
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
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
            default: {}
            properties:
              completionDeadlineSeconds:
                format: int32
                minimum: 1
                type: integer
              drain:
                type: boolean
              name:
                maxLength: 253
                type: string
              startDeadlineSeconds:
                format: int32
                minimum: 1
                type: integer
              state:
                default: Pending
                enum:
                - Pending
                - Approved
                - InProgress
                - Completed
                type: string
                x-kubernetes-validations:
                - message: state goes from Pending to Approved to InProgress, and
                    from any of them to Completed
                  rule: self == oldSelf || self == 'Completed' || oldSelf == 'Pending'
                    && self == 'Approved' || oldSelf == 'Approved' && self == 'InProgress'
              type:
                default: node
                enum:
                - node
                type: string
            type: object
            x-kubernetes-validations:
            - message: name is immutable
              rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name
                == oldSelf.name)
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      pattern: ^[-0-9]{10}T[:0-9]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drain:
                properties:
                  moved:
                    format: int32
                    type: integer
                  paused:
                    items:
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        reason:
                          type: string
                      required:
                      - name
                      - namespace
                      - reason
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  startedAt:
                    format: date-time
                    pattern: ^[-0-9]{10}T[:0-9]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  strandedSnapshots:
                    format: int32
                    type: integer
                required:
                - startedAt
                type: object
              ticket:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
