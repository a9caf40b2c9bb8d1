---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: templatebuilds.paddock.dev
spec:
  group: paddock.dev
  names:
    kind: TemplateBuild
    listKind: TemplateBuildList
    plural: templatebuilds
    singular: templatebuild
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template
      name: Template
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.step
      name: Step
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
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
              cpuCount:
                format: int64
                maximum: 1024
                minimum: 1
                type: integer
              memoryMB:
                format: int64
                maximum: 4194304
                minimum: 128
                type: integer
              recipe:
                properties:
                  alwaysPull:
                    type: boolean
                  fromImage:
                    minLength: 1
                    type: string
                  fromTemplate:
                    minLength: 1
                    type: string
                  imagePullSecret:
                    type: string
                  readyCommand:
                    type: string
                  startCommand:
                    type: string
                  steps:
                    items:
                      properties:
                        copy:
                          properties:
                            archive:
                              pattern: ^[0-9a-fA-F]{64}$
                              type: string
                            destination:
                              type: string
                            mode:
                              pattern: ^0*[0-7]{1,4}$
                              type: string
                            owner:
                              type: string
                            source:
                              type: string
                          required:
                          - archive
                          - destination
                          - source
                          type: object
                        env:
                          items:
                            properties:
                              name:
                                type: string
                              secretKey:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            type: object
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        run:
                          properties:
                            command:
                              type: string
                            user:
                              type: string
                          required:
                          - command
                          type: object
                        user:
                          minLength: 1
                          type: string
                        workdir:
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a step must have exactly one of run, copy, env, workdir
                          and user
                        rule: '[has(self.run), has(self.copy), has(self.env), has(self.workdir),
                          has(self.user)].exists_one(set, set)'
                    maxItems: 500
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: exactly one of the fields in [fromImage fromTemplate] must
                    be set
                  rule: (has(self.fromImage)?1:0)+(has(self.fromTemplate)?1:0) ==
                    1
              tags:
                default:
                - default
                items:
                  pattern: ^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              template:
                maxLength: 63
                pattern: ^[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?$
                type: string
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: spec is immutable
              rule: 'has(oldSelf.recipe) ? self == oldSelf : self.template == oldSelf.template'
          status:
            properties:
              commands:
                properties:
                  readyCommand:
                    type: string
                  startCommand:
                    type: string
                type: object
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
              log:
                items:
                  properties:
                    level:
                      type: string
                    message:
                      type: string
                    timestamp:
                      format: date-time
                      pattern: ^[-0-9]{10}T[:0-9]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                  required:
                  - level
                  - message
                  - timestamp
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              phase:
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
              step:
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be a DNS label of up to 53 characters
          rule: self.metadata.name.matches('^[a-z0-9-]{1,53}$')
    selectableFields:
    - jsonPath: .spec.template
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
