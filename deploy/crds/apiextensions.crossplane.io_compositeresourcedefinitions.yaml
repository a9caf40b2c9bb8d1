---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/part-of: paddock
  name: compositeresourcedefinitions.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: CompositeResourceDefinition
    listKind: CompositeResourceDefinitionList
    plural: compositeresourcedefinitions
    shortNames:
    - xrd
    - xrds
    singular: compositeresourcedefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Offered')].status
      name: OFFERED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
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
            properties:
              claimNames:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              connectionSecretKeys:
                items:
                  type: string
                type: array
              defaultCompositeDeletePolicy:
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              defaultCompositionUpdatePolicy:
                enum:
                - Automatic
                - Manual
                type: string
              enforcedCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              group:
                type: string
              metadata:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              names:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              scope:
                default: LegacyCluster
                enum:
                - LegacyCluster
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              versions:
                items:
                  properties:
                    additionalPrinterColumns:
                      items:
                        properties:
                          description:
                            type: string
                          format:
                            type: string
                          jsonPath:
                            type: string
                          name:
                            type: string
                          priority:
                            format: int32
                            type: integer
                          type:
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    deprecated:
                      type: boolean
                    deprecationWarning:
                      type: string
                    name:
                      type: string
                    referenceable:
                      type: boolean
                    schema:
                      properties:
                        openAPIV3Schema:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      type: boolean
                  required:
                  - name
                  - referenceable
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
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
              controllers:
                properties:
                  compositeResourceClaimType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  compositeResourceType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Offered')].status
      name: OFFERED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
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
              claimNames:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              connectionSecretKeys:
                items:
                  type: string
                type: array
              defaultCompositeDeletePolicy:
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              defaultCompositionUpdatePolicy:
                enum:
                - Automatic
                - Manual
                type: string
              enforcedCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              group:
                type: string
              metadata:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              names:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              scope:
                default: LegacyCluster
                enum:
                - LegacyCluster
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              versions:
                items:
                  properties:
                    additionalPrinterColumns:
                      items:
                        properties:
                          description:
                            type: string
                          format:
                            type: string
                          jsonPath:
                            type: string
                          name:
                            type: string
                          priority:
                            format: int32
                            type: integer
                          type:
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    deprecated:
                      type: boolean
                    deprecationWarning:
                      type: string
                    name:
                      type: string
                    referenceable:
                      type: boolean
                    schema:
                      properties:
                        openAPIV3Schema:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      type: boolean
                  required:
                  - name
                  - referenceable
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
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
              controllers:
                properties:
                  compositeResourceClaimType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  compositeResourceType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Offered')].status
      name: OFFERED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v2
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
              claimNames:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              connectionSecretKeys:
                items:
                  type: string
                type: array
              defaultCompositeDeletePolicy:
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              defaultCompositionUpdatePolicy:
                enum:
                - Automatic
                - Manual
                type: string
              enforcedCompositionRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              group:
                type: string
              metadata:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              names:
                properties:
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    type: string
                  listKind:
                    type: string
                  plural:
                    type: string
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    type: string
                required:
                - kind
                - plural
                type: object
              scope:
                default: Namespaced
                enum:
                - LegacyCluster
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              versions:
                items:
                  properties:
                    additionalPrinterColumns:
                      items:
                        properties:
                          description:
                            type: string
                          format:
                            type: string
                          jsonPath:
                            type: string
                          name:
                            type: string
                          priority:
                            format: int32
                            type: integer
                          type:
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    deprecated:
                      type: boolean
                    deprecationWarning:
                      type: string
                    name:
                      type: string
                    referenceable:
                      type: boolean
                    schema:
                      properties:
                        openAPIV3Schema:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      type: boolean
                  required:
                  - name
                  - referenceable
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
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
              controllers:
                properties:
                  compositeResourceClaimType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  compositeResourceType:
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
