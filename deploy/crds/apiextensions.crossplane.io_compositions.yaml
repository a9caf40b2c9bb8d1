---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: compositions.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: Composition
    listKind: CompositionList
    plural: compositions
    shortNames:
    - comp
    singular: composition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.compositeTypeRef.kind
      name: XR-KIND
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
              compositeTypeRef:
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              environment:
                properties:
                  defaultData:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  environmentConfigs:
                    items:
                      properties:
                        ref:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        selector:
                          properties:
                            matchLabels:
                              items:
                                properties:
                                  fromFieldPathPolicy:
                                    enum:
                                    - Required
                                    - Optional
                                    type: string
                                  key:
                                    type: string
                                  type:
                                    enum:
                                    - FromCompositeFieldPath
                                    - Value
                                    type: string
                                  value:
                                    type: string
                                  valueFromFieldPath:
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                            maxMatch:
                              format: int64
                              minimum: 0
                              type: integer
                            minMatch:
                              format: int64
                              minimum: 0
                              type: integer
                            mode:
                              enum:
                              - Single
                              - Multiple
                              type: string
                            sortByFieldPath:
                              type: string
                          type: object
                        toFieldPath:
                          type: string
                        type:
                          enum:
                          - Reference
                          - Selector
                          type: string
                      type: object
                    type: array
                  patches:
                    items:
                      properties:
                        combine:
                          properties:
                            strategy:
                              enum:
                              - string
                              type: string
                            string:
                              properties:
                                fmt:
                                  type: string
                              required:
                              - fmt
                              type: object
                            variables:
                              items:
                                properties:
                                  fromFieldPath:
                                    type: string
                                required:
                                - fromFieldPath
                                type: object
                              minItems: 1
                              type: array
                          required:
                          - strategy
                          - string
                          - variables
                          type: object
                        fromFieldPath:
                          type: string
                        patchSetName:
                          type: string
                        policy:
                          properties:
                            fromFieldPath:
                              enum:
                              - Optional
                              - Required
                              type: string
                            mergeOptions:
                              properties:
                                appendSlice:
                                  type: boolean
                                keepMapValues:
                                  type: boolean
                              type: object
                            toFieldPath:
                              enum:
                              - Replace
                              - MergeObjects
                              - MergeObjectsAppendArrays
                              - ForceMergeObjects
                              - ForceMergeObjectsAppendArrays
                              - MergeObject
                              - AppendArray
                              type: string
                          type: object
                        toFieldPath:
                          type: string
                        transforms:
                          items:
                            properties:
                              convert:
                                properties:
                                  format:
                                    enum:
                                    - none
                                    - quantity
                                    - json
                                    type: string
                                  toType:
                                    enum:
                                    - string
                                    - int
                                    - int64
                                    - bool
                                    - float64
                                    - object
                                    - array
                                    type: string
                                required:
                                - toType
                                type: object
                              map:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              match:
                                properties:
                                  fallbackTo:
                                    enum:
                                    - Value
                                    - Input
                                    type: string
                                  fallbackValue:
                                    x-kubernetes-preserve-unknown-fields: true
                                  patterns:
                                    items:
                                      properties:
                                        literal:
                                          type: string
                                        regexp:
                                          type: string
                                        result:
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          enum:
                                          - literal
                                          - regexp
                                          type: string
                                      required:
                                      - result
                                      type: object
                                    type: array
                                type: object
                              math:
                                properties:
                                  clampMax:
                                    format: int64
                                    type: integer
                                  clampMin:
                                    format: int64
                                    type: integer
                                  multiply:
                                    format: int64
                                    type: integer
                                  type:
                                    enum:
                                    - Multiply
                                    - ClampMin
                                    - ClampMax
                                    type: string
                                type: object
                              string:
                                properties:
                                  convert:
                                    enum:
                                    - ToUpper
                                    - ToLower
                                    - ToBase64
                                    - FromBase64
                                    - ToJson
                                    - ToSha1
                                    - ToSha256
                                    - ToSha512
                                    - ToAdler32
                                    type: string
                                  fmt:
                                    type: string
                                  join:
                                    properties:
                                      separator:
                                        type: string
                                    required:
                                    - separator
                                    type: object
                                  regexp:
                                    properties:
                                      group:
                                        minimum: 0
                                        type: integer
                                      match:
                                        type: string
                                    required:
                                    - match
                                    type: object
                                  replace:
                                    properties:
                                      replace:
                                        type: string
                                      search:
                                        type: string
                                    required:
                                    - replace
                                    - search
                                    type: object
                                  trim:
                                    type: string
                                  type:
                                    enum:
                                    - Format
                                    - Convert
                                    - TrimPrefix
                                    - TrimSuffix
                                    - Regexp
                                    - Join
                                    - Replace
                                    type: string
                                type: object
                              type:
                                enum:
                                - map
                                - match
                                - math
                                - string
                                - convert
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                        type:
                          default: FromCompositeFieldPath
                          enum:
                          - FromCompositeFieldPath
                          - PatchSet
                          - ToCompositeFieldPath
                          - CombineFromComposite
                          - CombineToComposite
                          - FromEnvironmentFieldPath
                          - ToEnvironmentFieldPath
                          - CombineFromEnvironment
                          - CombineToEnvironment
                          type: string
                      type: object
                    type: array
                  policy:
                    properties:
                      resolution:
                        enum:
                        - Required
                        - Optional
                        type: string
                      resolve:
                        enum:
                        - Always
                        - IfNotPresent
                        type: string
                    type: object
                type: object
              mode:
                enum:
                - Resources
                - Pipeline
                type: string
              patchSets:
                items:
                  properties:
                    name:
                      type: string
                    patches:
                      items:
                        properties:
                          combine:
                            properties:
                              strategy:
                                enum:
                                - string
                                type: string
                              string:
                                properties:
                                  fmt:
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                items:
                                  properties:
                                    fromFieldPath:
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - strategy
                            - string
                            - variables
                            type: object
                          fromFieldPath:
                            type: string
                          patchSetName:
                            type: string
                          policy:
                            properties:
                              fromFieldPath:
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                properties:
                                  appendSlice:
                                    type: boolean
                                  keepMapValues:
                                    type: boolean
                                type: object
                              toFieldPath:
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            type: string
                          transforms:
                            items:
                              properties:
                                convert:
                                  properties:
                                    format:
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                match:
                                  properties:
                                    fallbackTo:
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      items:
                                        properties:
                                          literal:
                                            type: string
                                          regexp:
                                            type: string
                                          result:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  properties:
                                    clampMax:
                                      format: int64
                                      type: integer
                                    clampMin:
                                      format: int64
                                      type: integer
                                    multiply:
                                      format: int64
                                      type: integer
                                    type:
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  properties:
                                    convert:
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      type: string
                                    join:
                                      properties:
                                        separator:
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      properties:
                                        group:
                                          minimum: 0
                                          type: integer
                                        match:
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      properties:
                                        replace:
                                          type: string
                                        search:
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      type: string
                                    type:
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          type:
                            default: FromCompositeFieldPath
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            type: string
                        type: object
                      type: array
                  required:
                  - name
                  - patches
                  type: object
                type: array
              pipeline:
                items:
                  properties:
                    functionRef:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    input:
                      properties:
                        apiVersion:
                          type: string
                        environment:
                          properties:
                            defaultData:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              type: object
                            environmentConfigs:
                              items:
                                properties:
                                  ref:
                                    properties:
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  selector:
                                    properties:
                                      matchLabels:
                                        items:
                                          properties:
                                            fromFieldPathPolicy:
                                              enum:
                                              - Required
                                              - Optional
                                              type: string
                                            key:
                                              type: string
                                            type:
                                              enum:
                                              - FromCompositeFieldPath
                                              - Value
                                              type: string
                                            value:
                                              type: string
                                            valueFromFieldPath:
                                              type: string
                                          required:
                                          - key
                                          type: object
                                        type: array
                                      maxMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      minMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      mode:
                                        enum:
                                        - Single
                                        - Multiple
                                        type: string
                                      sortByFieldPath:
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  type:
                                    enum:
                                    - Reference
                                    - Selector
                                    type: string
                                type: object
                              type: array
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                            policy:
                              properties:
                                resolution:
                                  enum:
                                  - Required
                                  - Optional
                                  type: string
                                resolve:
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  type: string
                              type: object
                          type: object
                        kind:
                          type: string
                        patchSets:
                          items:
                            properties:
                              name:
                                type: string
                              patches:
                                items:
                                  properties:
                                    combine:
                                      properties:
                                        strategy:
                                          enum:
                                          - string
                                          type: string
                                        string:
                                          properties:
                                            fmt:
                                              type: string
                                          required:
                                          - fmt
                                          type: object
                                        variables:
                                          items:
                                            properties:
                                              fromFieldPath:
                                                type: string
                                            required:
                                            - fromFieldPath
                                            type: object
                                          minItems: 1
                                          type: array
                                      required:
                                      - strategy
                                      - string
                                      - variables
                                      type: object
                                    fromFieldPath:
                                      type: string
                                    patchSetName:
                                      type: string
                                    policy:
                                      properties:
                                        fromFieldPath:
                                          enum:
                                          - Optional
                                          - Required
                                          type: string
                                        mergeOptions:
                                          properties:
                                            appendSlice:
                                              type: boolean
                                            keepMapValues:
                                              type: boolean
                                          type: object
                                        toFieldPath:
                                          enum:
                                          - Replace
                                          - MergeObjects
                                          - MergeObjectsAppendArrays
                                          - ForceMergeObjects
                                          - ForceMergeObjectsAppendArrays
                                          - MergeObject
                                          - AppendArray
                                          type: string
                                      type: object
                                    toFieldPath:
                                      type: string
                                    transforms:
                                      items:
                                        properties:
                                          convert:
                                            properties:
                                              format:
                                                enum:
                                                - none
                                                - quantity
                                                - json
                                                type: string
                                              toType:
                                                enum:
                                                - string
                                                - int
                                                - int64
                                                - bool
                                                - float64
                                                - object
                                                - array
                                                type: string
                                            required:
                                            - toType
                                            type: object
                                          map:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          match:
                                            properties:
                                              fallbackTo:
                                                enum:
                                                - Value
                                                - Input
                                                type: string
                                              fallbackValue:
                                                x-kubernetes-preserve-unknown-fields: true
                                              patterns:
                                                items:
                                                  properties:
                                                    literal:
                                                      type: string
                                                    regexp:
                                                      type: string
                                                    result:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type:
                                                      enum:
                                                      - literal
                                                      - regexp
                                                      type: string
                                                  required:
                                                  - result
                                                  type: object
                                                type: array
                                            type: object
                                          math:
                                            properties:
                                              clampMax:
                                                format: int64
                                                type: integer
                                              clampMin:
                                                format: int64
                                                type: integer
                                              multiply:
                                                format: int64
                                                type: integer
                                              type:
                                                enum:
                                                - Multiply
                                                - ClampMin
                                                - ClampMax
                                                type: string
                                            type: object
                                          string:
                                            properties:
                                              convert:
                                                enum:
                                                - ToUpper
                                                - ToLower
                                                - ToBase64
                                                - FromBase64
                                                - ToJson
                                                - ToSha1
                                                - ToSha256
                                                - ToSha512
                                                - ToAdler32
                                                type: string
                                              fmt:
                                                type: string
                                              join:
                                                properties:
                                                  separator:
                                                    type: string
                                                required:
                                                - separator
                                                type: object
                                              regexp:
                                                properties:
                                                  group:
                                                    minimum: 0
                                                    type: integer
                                                  match:
                                                    type: string
                                                required:
                                                - match
                                                type: object
                                              replace:
                                                properties:
                                                  replace:
                                                    type: string
                                                  search:
                                                    type: string
                                                required:
                                                - replace
                                                - search
                                                type: object
                                              trim:
                                                type: string
                                              type:
                                                enum:
                                                - Format
                                                - Convert
                                                - TrimPrefix
                                                - TrimSuffix
                                                - Regexp
                                                - Join
                                                - Replace
                                                type: string
                                            type: object
                                          type:
                                            enum:
                                            - map
                                            - match
                                            - math
                                            - string
                                            - convert
                                            type: string
                                        required:
                                        - type
                                        type: object
                                      type: array
                                    type:
                                      default: FromCompositeFieldPath
                                      enum:
                                      - FromCompositeFieldPath
                                      - PatchSet
                                      - ToCompositeFieldPath
                                      - CombineFromComposite
                                      - CombineToComposite
                                      - FromEnvironmentFieldPath
                                      - ToEnvironmentFieldPath
                                      - CombineFromEnvironment
                                      - CombineToEnvironment
                                      type: string
                                  type: object
                                type: array
                            required:
                            - name
                            - patches
                            type: object
                          type: array
                        resources:
                          items:
                            properties:
                              base:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              connectionDetails:
                                items:
                                  properties:
                                    fromConnectionSecretKey:
                                      type: string
                                    fromFieldPath:
                                      type: string
                                    name:
                                      type: string
                                    type:
                                      enum:
                                      - FromConnectionSecretKey
                                      - FromFieldPath
                                      - FromValue
                                      type: string
                                    value:
                                      type: string
                                  type: object
                                type: array
                              name:
                                type: string
                              patches:
                                items:
                                  properties:
                                    combine:
                                      properties:
                                        strategy:
                                          enum:
                                          - string
                                          type: string
                                        string:
                                          properties:
                                            fmt:
                                              type: string
                                          required:
                                          - fmt
                                          type: object
                                        variables:
                                          items:
                                            properties:
                                              fromFieldPath:
                                                type: string
                                            required:
                                            - fromFieldPath
                                            type: object
                                          minItems: 1
                                          type: array
                                      required:
                                      - strategy
                                      - string
                                      - variables
                                      type: object
                                    fromFieldPath:
                                      type: string
                                    patchSetName:
                                      type: string
                                    policy:
                                      properties:
                                        fromFieldPath:
                                          enum:
                                          - Optional
                                          - Required
                                          type: string
                                        mergeOptions:
                                          properties:
                                            appendSlice:
                                              type: boolean
                                            keepMapValues:
                                              type: boolean
                                          type: object
                                        toFieldPath:
                                          enum:
                                          - Replace
                                          - MergeObjects
                                          - MergeObjectsAppendArrays
                                          - ForceMergeObjects
                                          - ForceMergeObjectsAppendArrays
                                          - MergeObject
                                          - AppendArray
                                          type: string
                                      type: object
                                    toFieldPath:
                                      type: string
                                    transforms:
                                      items:
                                        properties:
                                          convert:
                                            properties:
                                              format:
                                                enum:
                                                - none
                                                - quantity
                                                - json
                                                type: string
                                              toType:
                                                enum:
                                                - string
                                                - int
                                                - int64
                                                - bool
                                                - float64
                                                - object
                                                - array
                                                type: string
                                            required:
                                            - toType
                                            type: object
                                          map:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          match:
                                            properties:
                                              fallbackTo:
                                                enum:
                                                - Value
                                                - Input
                                                type: string
                                              fallbackValue:
                                                x-kubernetes-preserve-unknown-fields: true
                                              patterns:
                                                items:
                                                  properties:
                                                    literal:
                                                      type: string
                                                    regexp:
                                                      type: string
                                                    result:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type:
                                                      enum:
                                                      - literal
                                                      - regexp
                                                      type: string
                                                  required:
                                                  - result
                                                  type: object
                                                type: array
                                            type: object
                                          math:
                                            properties:
                                              clampMax:
                                                format: int64
                                                type: integer
                                              clampMin:
                                                format: int64
                                                type: integer
                                              multiply:
                                                format: int64
                                                type: integer
                                              type:
                                                enum:
                                                - Multiply
                                                - ClampMin
                                                - ClampMax
                                                type: string
                                            type: object
                                          string:
                                            properties:
                                              convert:
                                                enum:
                                                - ToUpper
                                                - ToLower
                                                - ToBase64
                                                - FromBase64
                                                - ToJson
                                                - ToSha1
                                                - ToSha256
                                                - ToSha512
                                                - ToAdler32
                                                type: string
                                              fmt:
                                                type: string
                                              join:
                                                properties:
                                                  separator:
                                                    type: string
                                                required:
                                                - separator
                                                type: object
                                              regexp:
                                                properties:
                                                  group:
                                                    minimum: 0
                                                    type: integer
                                                  match:
                                                    type: string
                                                required:
                                                - match
                                                type: object
                                              replace:
                                                properties:
                                                  replace:
                                                    type: string
                                                  search:
                                                    type: string
                                                required:
                                                - replace
                                                - search
                                                type: object
                                              trim:
                                                type: string
                                              type:
                                                enum:
                                                - Format
                                                - Convert
                                                - TrimPrefix
                                                - TrimSuffix
                                                - Regexp
                                                - Join
                                                - Replace
                                                type: string
                                            type: object
                                          type:
                                            enum:
                                            - map
                                            - match
                                            - math
                                            - string
                                            - convert
                                            type: string
                                        required:
                                        - type
                                        type: object
                                      type: array
                                    type:
                                      default: FromCompositeFieldPath
                                      enum:
                                      - FromCompositeFieldPath
                                      - PatchSet
                                      - ToCompositeFieldPath
                                      - CombineFromComposite
                                      - CombineToComposite
                                      - FromEnvironmentFieldPath
                                      - ToEnvironmentFieldPath
                                      - CombineFromEnvironment
                                      - CombineToEnvironment
                                      type: string
                                  type: object
                                type: array
                              readinessChecks:
                                items:
                                  properties:
                                    fieldPath:
                                      type: string
                                    matchCondition:
                                      properties:
                                        status:
                                          type: string
                                        type:
                                          type: string
                                      type: object
                                    matchInteger:
                                      format: int64
                                      type: integer
                                    matchString:
                                      type: string
                                    type:
                                      enum:
                                      - MatchString
                                      - MatchInteger
                                      - NonEmpty
                                      - MatchTrue
                                      - MatchFalse
                                      - MatchCondition
                                      - None
                                      type: string
                                  required:
                                  - type
                                  type: object
                                type: array
                            type: object
                          type: array
                        spec:
                          properties:
                            defaultData:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              type: object
                            environmentConfigs:
                              items:
                                properties:
                                  ref:
                                    properties:
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  selector:
                                    properties:
                                      matchLabels:
                                        items:
                                          properties:
                                            fromFieldPathPolicy:
                                              enum:
                                              - Required
                                              - Optional
                                              type: string
                                            key:
                                              type: string
                                            type:
                                              enum:
                                              - FromCompositeFieldPath
                                              - Value
                                              type: string
                                            value:
                                              type: string
                                            valueFromFieldPath:
                                              type: string
                                          required:
                                          - key
                                          type: object
                                        type: array
                                      maxMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      minMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      mode:
                                        enum:
                                        - Single
                                        - Multiple
                                        type: string
                                      sortByFieldPath:
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  type:
                                    enum:
                                    - Reference
                                    - Selector
                                    type: string
                                type: object
                              type: array
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                            policy:
                              properties:
                                resolution:
                                  enum:
                                  - Required
                                  - Optional
                                  type: string
                                resolve:
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  type: string
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        writeConnectionSecretToRef:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    step:
                      type: string
                  required:
                  - functionRef
                  - step
                  type: object
                type: array
              publishConnectionDetailsWithStoreConfigRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              resources:
                items:
                  properties:
                    base:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    connectionDetails:
                      items:
                        properties:
                          fromConnectionSecretKey:
                            type: string
                          fromFieldPath:
                            type: string
                          name:
                            type: string
                          type:
                            enum:
                            - FromConnectionSecretKey
                            - FromFieldPath
                            - FromValue
                            type: string
                          value:
                            type: string
                        type: object
                      type: array
                    name:
                      type: string
                    patches:
                      items:
                        properties:
                          combine:
                            properties:
                              strategy:
                                enum:
                                - string
                                type: string
                              string:
                                properties:
                                  fmt:
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                items:
                                  properties:
                                    fromFieldPath:
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - strategy
                            - string
                            - variables
                            type: object
                          fromFieldPath:
                            type: string
                          patchSetName:
                            type: string
                          policy:
                            properties:
                              fromFieldPath:
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                properties:
                                  appendSlice:
                                    type: boolean
                                  keepMapValues:
                                    type: boolean
                                type: object
                              toFieldPath:
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            type: string
                          transforms:
                            items:
                              properties:
                                convert:
                                  properties:
                                    format:
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                match:
                                  properties:
                                    fallbackTo:
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      items:
                                        properties:
                                          literal:
                                            type: string
                                          regexp:
                                            type: string
                                          result:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  properties:
                                    clampMax:
                                      format: int64
                                      type: integer
                                    clampMin:
                                      format: int64
                                      type: integer
                                    multiply:
                                      format: int64
                                      type: integer
                                    type:
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  properties:
                                    convert:
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      type: string
                                    join:
                                      properties:
                                        separator:
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      properties:
                                        group:
                                          minimum: 0
                                          type: integer
                                        match:
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      properties:
                                        replace:
                                          type: string
                                        search:
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      type: string
                                    type:
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          type:
                            default: FromCompositeFieldPath
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            type: string
                        type: object
                      type: array
                    readinessChecks:
                      items:
                        properties:
                          fieldPath:
                            type: string
                          matchCondition:
                            properties:
                              status:
                                type: string
                              type:
                                type: string
                            type: object
                          matchInteger:
                            format: int64
                            type: integer
                          matchString:
                            type: string
                          type:
                            enum:
                            - MatchString
                            - MatchInteger
                            - NonEmpty
                            - MatchTrue
                            - MatchFalse
                            - MatchCondition
                            - None
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                  type: object
                type: array
              writeConnectionSecretsToNamespace:
                type: string
            required:
            - compositeTypeRef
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.compositeTypeRef.kind
      name: XR-KIND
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
              compositeTypeRef:
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              environment:
                properties:
                  defaultData:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    type: object
                  environmentConfigs:
                    items:
                      properties:
                        ref:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        selector:
                          properties:
                            matchLabels:
                              items:
                                properties:
                                  fromFieldPathPolicy:
                                    enum:
                                    - Required
                                    - Optional
                                    type: string
                                  key:
                                    type: string
                                  type:
                                    enum:
                                    - FromCompositeFieldPath
                                    - Value
                                    type: string
                                  value:
                                    type: string
                                  valueFromFieldPath:
                                    type: string
                                required:
                                - key
                                type: object
                              type: array
                            maxMatch:
                              format: int64
                              minimum: 0
                              type: integer
                            minMatch:
                              format: int64
                              minimum: 0
                              type: integer
                            mode:
                              enum:
                              - Single
                              - Multiple
                              type: string
                            sortByFieldPath:
                              type: string
                          type: object
                        toFieldPath:
                          type: string
                        type:
                          enum:
                          - Reference
                          - Selector
                          type: string
                      type: object
                    type: array
                  patches:
                    items:
                      properties:
                        combine:
                          properties:
                            strategy:
                              enum:
                              - string
                              type: string
                            string:
                              properties:
                                fmt:
                                  type: string
                              required:
                              - fmt
                              type: object
                            variables:
                              items:
                                properties:
                                  fromFieldPath:
                                    type: string
                                required:
                                - fromFieldPath
                                type: object
                              minItems: 1
                              type: array
                          required:
                          - strategy
                          - string
                          - variables
                          type: object
                        fromFieldPath:
                          type: string
                        patchSetName:
                          type: string
                        policy:
                          properties:
                            fromFieldPath:
                              enum:
                              - Optional
                              - Required
                              type: string
                            mergeOptions:
                              properties:
                                appendSlice:
                                  type: boolean
                                keepMapValues:
                                  type: boolean
                              type: object
                            toFieldPath:
                              enum:
                              - Replace
                              - MergeObjects
                              - MergeObjectsAppendArrays
                              - ForceMergeObjects
                              - ForceMergeObjectsAppendArrays
                              - MergeObject
                              - AppendArray
                              type: string
                          type: object
                        toFieldPath:
                          type: string
                        transforms:
                          items:
                            properties:
                              convert:
                                properties:
                                  format:
                                    enum:
                                    - none
                                    - quantity
                                    - json
                                    type: string
                                  toType:
                                    enum:
                                    - string
                                    - int
                                    - int64
                                    - bool
                                    - float64
                                    - object
                                    - array
                                    type: string
                                required:
                                - toType
                                type: object
                              map:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              match:
                                properties:
                                  fallbackTo:
                                    enum:
                                    - Value
                                    - Input
                                    type: string
                                  fallbackValue:
                                    x-kubernetes-preserve-unknown-fields: true
                                  patterns:
                                    items:
                                      properties:
                                        literal:
                                          type: string
                                        regexp:
                                          type: string
                                        result:
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          enum:
                                          - literal
                                          - regexp
                                          type: string
                                      required:
                                      - result
                                      type: object
                                    type: array
                                type: object
                              math:
                                properties:
                                  clampMax:
                                    format: int64
                                    type: integer
                                  clampMin:
                                    format: int64
                                    type: integer
                                  multiply:
                                    format: int64
                                    type: integer
                                  type:
                                    enum:
                                    - Multiply
                                    - ClampMin
                                    - ClampMax
                                    type: string
                                type: object
                              string:
                                properties:
                                  convert:
                                    enum:
                                    - ToUpper
                                    - ToLower
                                    - ToBase64
                                    - FromBase64
                                    - ToJson
                                    - ToSha1
                                    - ToSha256
                                    - ToSha512
                                    - ToAdler32
                                    type: string
                                  fmt:
                                    type: string
                                  join:
                                    properties:
                                      separator:
                                        type: string
                                    required:
                                    - separator
                                    type: object
                                  regexp:
                                    properties:
                                      group:
                                        minimum: 0
                                        type: integer
                                      match:
                                        type: string
                                    required:
                                    - match
                                    type: object
                                  replace:
                                    properties:
                                      replace:
                                        type: string
                                      search:
                                        type: string
                                    required:
                                    - replace
                                    - search
                                    type: object
                                  trim:
                                    type: string
                                  type:
                                    enum:
                                    - Format
                                    - Convert
                                    - TrimPrefix
                                    - TrimSuffix
                                    - Regexp
                                    - Join
                                    - Replace
                                    type: string
                                type: object
                              type:
                                enum:
                                - map
                                - match
                                - math
                                - string
                                - convert
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                        type:
                          default: FromCompositeFieldPath
                          enum:
                          - FromCompositeFieldPath
                          - PatchSet
                          - ToCompositeFieldPath
                          - CombineFromComposite
                          - CombineToComposite
                          - FromEnvironmentFieldPath
                          - ToEnvironmentFieldPath
                          - CombineFromEnvironment
                          - CombineToEnvironment
                          type: string
                      type: object
                    type: array
                  policy:
                    properties:
                      resolution:
                        enum:
                        - Required
                        - Optional
                        type: string
                      resolve:
                        enum:
                        - Always
                        - IfNotPresent
                        type: string
                    type: object
                type: object
              mode:
                enum:
                - Resources
                - Pipeline
                type: string
              patchSets:
                items:
                  properties:
                    name:
                      type: string
                    patches:
                      items:
                        properties:
                          combine:
                            properties:
                              strategy:
                                enum:
                                - string
                                type: string
                              string:
                                properties:
                                  fmt:
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                items:
                                  properties:
                                    fromFieldPath:
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - strategy
                            - string
                            - variables
                            type: object
                          fromFieldPath:
                            type: string
                          patchSetName:
                            type: string
                          policy:
                            properties:
                              fromFieldPath:
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                properties:
                                  appendSlice:
                                    type: boolean
                                  keepMapValues:
                                    type: boolean
                                type: object
                              toFieldPath:
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            type: string
                          transforms:
                            items:
                              properties:
                                convert:
                                  properties:
                                    format:
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                match:
                                  properties:
                                    fallbackTo:
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      items:
                                        properties:
                                          literal:
                                            type: string
                                          regexp:
                                            type: string
                                          result:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  properties:
                                    clampMax:
                                      format: int64
                                      type: integer
                                    clampMin:
                                      format: int64
                                      type: integer
                                    multiply:
                                      format: int64
                                      type: integer
                                    type:
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  properties:
                                    convert:
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      type: string
                                    join:
                                      properties:
                                        separator:
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      properties:
                                        group:
                                          minimum: 0
                                          type: integer
                                        match:
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      properties:
                                        replace:
                                          type: string
                                        search:
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      type: string
                                    type:
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          type:
                            default: FromCompositeFieldPath
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            type: string
                        type: object
                      type: array
                  required:
                  - name
                  - patches
                  type: object
                type: array
              pipeline:
                items:
                  properties:
                    functionRef:
                      properties:
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    input:
                      properties:
                        apiVersion:
                          type: string
                        environment:
                          properties:
                            defaultData:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              type: object
                            environmentConfigs:
                              items:
                                properties:
                                  ref:
                                    properties:
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  selector:
                                    properties:
                                      matchLabels:
                                        items:
                                          properties:
                                            fromFieldPathPolicy:
                                              enum:
                                              - Required
                                              - Optional
                                              type: string
                                            key:
                                              type: string
                                            type:
                                              enum:
                                              - FromCompositeFieldPath
                                              - Value
                                              type: string
                                            value:
                                              type: string
                                            valueFromFieldPath:
                                              type: string
                                          required:
                                          - key
                                          type: object
                                        type: array
                                      maxMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      minMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      mode:
                                        enum:
                                        - Single
                                        - Multiple
                                        type: string
                                      sortByFieldPath:
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  type:
                                    enum:
                                    - Reference
                                    - Selector
                                    type: string
                                type: object
                              type: array
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                            policy:
                              properties:
                                resolution:
                                  enum:
                                  - Required
                                  - Optional
                                  type: string
                                resolve:
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  type: string
                              type: object
                          type: object
                        kind:
                          type: string
                        patchSets:
                          items:
                            properties:
                              name:
                                type: string
                              patches:
                                items:
                                  properties:
                                    combine:
                                      properties:
                                        strategy:
                                          enum:
                                          - string
                                          type: string
                                        string:
                                          properties:
                                            fmt:
                                              type: string
                                          required:
                                          - fmt
                                          type: object
                                        variables:
                                          items:
                                            properties:
                                              fromFieldPath:
                                                type: string
                                            required:
                                            - fromFieldPath
                                            type: object
                                          minItems: 1
                                          type: array
                                      required:
                                      - strategy
                                      - string
                                      - variables
                                      type: object
                                    fromFieldPath:
                                      type: string
                                    patchSetName:
                                      type: string
                                    policy:
                                      properties:
                                        fromFieldPath:
                                          enum:
                                          - Optional
                                          - Required
                                          type: string
                                        mergeOptions:
                                          properties:
                                            appendSlice:
                                              type: boolean
                                            keepMapValues:
                                              type: boolean
                                          type: object
                                        toFieldPath:
                                          enum:
                                          - Replace
                                          - MergeObjects
                                          - MergeObjectsAppendArrays
                                          - ForceMergeObjects
                                          - ForceMergeObjectsAppendArrays
                                          - MergeObject
                                          - AppendArray
                                          type: string
                                      type: object
                                    toFieldPath:
                                      type: string
                                    transforms:
                                      items:
                                        properties:
                                          convert:
                                            properties:
                                              format:
                                                enum:
                                                - none
                                                - quantity
                                                - json
                                                type: string
                                              toType:
                                                enum:
                                                - string
                                                - int
                                                - int64
                                                - bool
                                                - float64
                                                - object
                                                - array
                                                type: string
                                            required:
                                            - toType
                                            type: object
                                          map:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          match:
                                            properties:
                                              fallbackTo:
                                                enum:
                                                - Value
                                                - Input
                                                type: string
                                              fallbackValue:
                                                x-kubernetes-preserve-unknown-fields: true
                                              patterns:
                                                items:
                                                  properties:
                                                    literal:
                                                      type: string
                                                    regexp:
                                                      type: string
                                                    result:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type:
                                                      enum:
                                                      - literal
                                                      - regexp
                                                      type: string
                                                  required:
                                                  - result
                                                  type: object
                                                type: array
                                            type: object
                                          math:
                                            properties:
                                              clampMax:
                                                format: int64
                                                type: integer
                                              clampMin:
                                                format: int64
                                                type: integer
                                              multiply:
                                                format: int64
                                                type: integer
                                              type:
                                                enum:
                                                - Multiply
                                                - ClampMin
                                                - ClampMax
                                                type: string
                                            type: object
                                          string:
                                            properties:
                                              convert:
                                                enum:
                                                - ToUpper
                                                - ToLower
                                                - ToBase64
                                                - FromBase64
                                                - ToJson
                                                - ToSha1
                                                - ToSha256
                                                - ToSha512
                                                - ToAdler32
                                                type: string
                                              fmt:
                                                type: string
                                              join:
                                                properties:
                                                  separator:
                                                    type: string
                                                required:
                                                - separator
                                                type: object
                                              regexp:
                                                properties:
                                                  group:
                                                    minimum: 0
                                                    type: integer
                                                  match:
                                                    type: string
                                                required:
                                                - match
                                                type: object
                                              replace:
                                                properties:
                                                  replace:
                                                    type: string
                                                  search:
                                                    type: string
                                                required:
                                                - replace
                                                - search
                                                type: object
                                              trim:
                                                type: string
                                              type:
                                                enum:
                                                - Format
                                                - Convert
                                                - TrimPrefix
                                                - TrimSuffix
                                                - Regexp
                                                - Join
                                                - Replace
                                                type: string
                                            type: object
                                          type:
                                            enum:
                                            - map
                                            - match
                                            - math
                                            - string
                                            - convert
                                            type: string
                                        required:
                                        - type
                                        type: object
                                      type: array
                                    type:
                                      default: FromCompositeFieldPath
                                      enum:
                                      - FromCompositeFieldPath
                                      - PatchSet
                                      - ToCompositeFieldPath
                                      - CombineFromComposite
                                      - CombineToComposite
                                      - FromEnvironmentFieldPath
                                      - ToEnvironmentFieldPath
                                      - CombineFromEnvironment
                                      - CombineToEnvironment
                                      type: string
                                  type: object
                                type: array
                            required:
                            - name
                            - patches
                            type: object
                          type: array
                        resources:
                          items:
                            properties:
                              base:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              connectionDetails:
                                items:
                                  properties:
                                    fromConnectionSecretKey:
                                      type: string
                                    fromFieldPath:
                                      type: string
                                    name:
                                      type: string
                                    type:
                                      enum:
                                      - FromConnectionSecretKey
                                      - FromFieldPath
                                      - FromValue
                                      type: string
                                    value:
                                      type: string
                                  type: object
                                type: array
                              name:
                                type: string
                              patches:
                                items:
                                  properties:
                                    combine:
                                      properties:
                                        strategy:
                                          enum:
                                          - string
                                          type: string
                                        string:
                                          properties:
                                            fmt:
                                              type: string
                                          required:
                                          - fmt
                                          type: object
                                        variables:
                                          items:
                                            properties:
                                              fromFieldPath:
                                                type: string
                                            required:
                                            - fromFieldPath
                                            type: object
                                          minItems: 1
                                          type: array
                                      required:
                                      - strategy
                                      - string
                                      - variables
                                      type: object
                                    fromFieldPath:
                                      type: string
                                    patchSetName:
                                      type: string
                                    policy:
                                      properties:
                                        fromFieldPath:
                                          enum:
                                          - Optional
                                          - Required
                                          type: string
                                        mergeOptions:
                                          properties:
                                            appendSlice:
                                              type: boolean
                                            keepMapValues:
                                              type: boolean
                                          type: object
                                        toFieldPath:
                                          enum:
                                          - Replace
                                          - MergeObjects
                                          - MergeObjectsAppendArrays
                                          - ForceMergeObjects
                                          - ForceMergeObjectsAppendArrays
                                          - MergeObject
                                          - AppendArray
                                          type: string
                                      type: object
                                    toFieldPath:
                                      type: string
                                    transforms:
                                      items:
                                        properties:
                                          convert:
                                            properties:
                                              format:
                                                enum:
                                                - none
                                                - quantity
                                                - json
                                                type: string
                                              toType:
                                                enum:
                                                - string
                                                - int
                                                - int64
                                                - bool
                                                - float64
                                                - object
                                                - array
                                                type: string
                                            required:
                                            - toType
                                            type: object
                                          map:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          match:
                                            properties:
                                              fallbackTo:
                                                enum:
                                                - Value
                                                - Input
                                                type: string
                                              fallbackValue:
                                                x-kubernetes-preserve-unknown-fields: true
                                              patterns:
                                                items:
                                                  properties:
                                                    literal:
                                                      type: string
                                                    regexp:
                                                      type: string
                                                    result:
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type:
                                                      enum:
                                                      - literal
                                                      - regexp
                                                      type: string
                                                  required:
                                                  - result
                                                  type: object
                                                type: array
                                            type: object
                                          math:
                                            properties:
                                              clampMax:
                                                format: int64
                                                type: integer
                                              clampMin:
                                                format: int64
                                                type: integer
                                              multiply:
                                                format: int64
                                                type: integer
                                              type:
                                                enum:
                                                - Multiply
                                                - ClampMin
                                                - ClampMax
                                                type: string
                                            type: object
                                          string:
                                            properties:
                                              convert:
                                                enum:
                                                - ToUpper
                                                - ToLower
                                                - ToBase64
                                                - FromBase64
                                                - ToJson
                                                - ToSha1
                                                - ToSha256
                                                - ToSha512
                                                - ToAdler32
                                                type: string
                                              fmt:
                                                type: string
                                              join:
                                                properties:
                                                  separator:
                                                    type: string
                                                required:
                                                - separator
                                                type: object
                                              regexp:
                                                properties:
                                                  group:
                                                    minimum: 0
                                                    type: integer
                                                  match:
                                                    type: string
                                                required:
                                                - match
                                                type: object
                                              replace:
                                                properties:
                                                  replace:
                                                    type: string
                                                  search:
                                                    type: string
                                                required:
                                                - replace
                                                - search
                                                type: object
                                              trim:
                                                type: string
                                              type:
                                                enum:
                                                - Format
                                                - Convert
                                                - TrimPrefix
                                                - TrimSuffix
                                                - Regexp
                                                - Join
                                                - Replace
                                                type: string
                                            type: object
                                          type:
                                            enum:
                                            - map
                                            - match
                                            - math
                                            - string
                                            - convert
                                            type: string
                                        required:
                                        - type
                                        type: object
                                      type: array
                                    type:
                                      default: FromCompositeFieldPath
                                      enum:
                                      - FromCompositeFieldPath
                                      - PatchSet
                                      - ToCompositeFieldPath
                                      - CombineFromComposite
                                      - CombineToComposite
                                      - FromEnvironmentFieldPath
                                      - ToEnvironmentFieldPath
                                      - CombineFromEnvironment
                                      - CombineToEnvironment
                                      type: string
                                  type: object
                                type: array
                              readinessChecks:
                                items:
                                  properties:
                                    fieldPath:
                                      type: string
                                    matchCondition:
                                      properties:
                                        status:
                                          type: string
                                        type:
                                          type: string
                                      type: object
                                    matchInteger:
                                      format: int64
                                      type: integer
                                    matchString:
                                      type: string
                                    type:
                                      enum:
                                      - MatchString
                                      - MatchInteger
                                      - NonEmpty
                                      - MatchTrue
                                      - MatchFalse
                                      - MatchCondition
                                      - None
                                      type: string
                                  required:
                                  - type
                                  type: object
                                type: array
                            type: object
                          type: array
                        spec:
                          properties:
                            defaultData:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              type: object
                            environmentConfigs:
                              items:
                                properties:
                                  ref:
                                    properties:
                                      name:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  selector:
                                    properties:
                                      matchLabels:
                                        items:
                                          properties:
                                            fromFieldPathPolicy:
                                              enum:
                                              - Required
                                              - Optional
                                              type: string
                                            key:
                                              type: string
                                            type:
                                              enum:
                                              - FromCompositeFieldPath
                                              - Value
                                              type: string
                                            value:
                                              type: string
                                            valueFromFieldPath:
                                              type: string
                                          required:
                                          - key
                                          type: object
                                        type: array
                                      maxMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      minMatch:
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      mode:
                                        enum:
                                        - Single
                                        - Multiple
                                        type: string
                                      sortByFieldPath:
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  type:
                                    enum:
                                    - Reference
                                    - Selector
                                    type: string
                                type: object
                              type: array
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                            policy:
                              properties:
                                resolution:
                                  enum:
                                  - Required
                                  - Optional
                                  type: string
                                resolve:
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  type: string
                              type: object
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        writeConnectionSecretToRef:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                            patches:
                              items:
                                properties:
                                  combine:
                                    properties:
                                      strategy:
                                        enum:
                                        - string
                                        type: string
                                      string:
                                        properties:
                                          fmt:
                                            type: string
                                        required:
                                        - fmt
                                        type: object
                                      variables:
                                        items:
                                          properties:
                                            fromFieldPath:
                                              type: string
                                          required:
                                          - fromFieldPath
                                          type: object
                                        minItems: 1
                                        type: array
                                    required:
                                    - strategy
                                    - string
                                    - variables
                                    type: object
                                  fromFieldPath:
                                    type: string
                                  patchSetName:
                                    type: string
                                  policy:
                                    properties:
                                      fromFieldPath:
                                        enum:
                                        - Optional
                                        - Required
                                        type: string
                                      mergeOptions:
                                        properties:
                                          appendSlice:
                                            type: boolean
                                          keepMapValues:
                                            type: boolean
                                        type: object
                                      toFieldPath:
                                        enum:
                                        - Replace
                                        - MergeObjects
                                        - MergeObjectsAppendArrays
                                        - ForceMergeObjects
                                        - ForceMergeObjectsAppendArrays
                                        - MergeObject
                                        - AppendArray
                                        type: string
                                    type: object
                                  toFieldPath:
                                    type: string
                                  transforms:
                                    items:
                                      properties:
                                        convert:
                                          properties:
                                            format:
                                              enum:
                                              - none
                                              - quantity
                                              - json
                                              type: string
                                            toType:
                                              enum:
                                              - string
                                              - int
                                              - int64
                                              - bool
                                              - float64
                                              - object
                                              - array
                                              type: string
                                          required:
                                          - toType
                                          type: object
                                        map:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        match:
                                          properties:
                                            fallbackTo:
                                              enum:
                                              - Value
                                              - Input
                                              type: string
                                            fallbackValue:
                                              x-kubernetes-preserve-unknown-fields: true
                                            patterns:
                                              items:
                                                properties:
                                                  literal:
                                                    type: string
                                                  regexp:
                                                    type: string
                                                  result:
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type:
                                                    enum:
                                                    - literal
                                                    - regexp
                                                    type: string
                                                required:
                                                - result
                                                type: object
                                              type: array
                                          type: object
                                        math:
                                          properties:
                                            clampMax:
                                              format: int64
                                              type: integer
                                            clampMin:
                                              format: int64
                                              type: integer
                                            multiply:
                                              format: int64
                                              type: integer
                                            type:
                                              enum:
                                              - Multiply
                                              - ClampMin
                                              - ClampMax
                                              type: string
                                          type: object
                                        string:
                                          properties:
                                            convert:
                                              enum:
                                              - ToUpper
                                              - ToLower
                                              - ToBase64
                                              - FromBase64
                                              - ToJson
                                              - ToSha1
                                              - ToSha256
                                              - ToSha512
                                              - ToAdler32
                                              type: string
                                            fmt:
                                              type: string
                                            join:
                                              properties:
                                                separator:
                                                  type: string
                                              required:
                                              - separator
                                              type: object
                                            regexp:
                                              properties:
                                                group:
                                                  minimum: 0
                                                  type: integer
                                                match:
                                                  type: string
                                              required:
                                              - match
                                              type: object
                                            replace:
                                              properties:
                                                replace:
                                                  type: string
                                                search:
                                                  type: string
                                              required:
                                              - replace
                                              - search
                                              type: object
                                            trim:
                                              type: string
                                            type:
                                              enum:
                                              - Format
                                              - Convert
                                              - TrimPrefix
                                              - TrimSuffix
                                              - Regexp
                                              - Join
                                              - Replace
                                              type: string
                                          type: object
                                        type:
                                          enum:
                                          - map
                                          - match
                                          - math
                                          - string
                                          - convert
                                          type: string
                                      required:
                                      - type
                                      type: object
                                    type: array
                                  type:
                                    default: FromCompositeFieldPath
                                    enum:
                                    - FromCompositeFieldPath
                                    - PatchSet
                                    - ToCompositeFieldPath
                                    - CombineFromComposite
                                    - CombineToComposite
                                    - FromEnvironmentFieldPath
                                    - ToEnvironmentFieldPath
                                    - CombineFromEnvironment
                                    - CombineToEnvironment
                                    type: string
                                type: object
                              type: array
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    step:
                      type: string
                  required:
                  - functionRef
                  - step
                  type: object
                type: array
              publishConnectionDetailsWithStoreConfigRef:
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              resources:
                items:
                  properties:
                    base:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    connectionDetails:
                      items:
                        properties:
                          fromConnectionSecretKey:
                            type: string
                          fromFieldPath:
                            type: string
                          name:
                            type: string
                          type:
                            enum:
                            - FromConnectionSecretKey
                            - FromFieldPath
                            - FromValue
                            type: string
                          value:
                            type: string
                        type: object
                      type: array
                    name:
                      type: string
                    patches:
                      items:
                        properties:
                          combine:
                            properties:
                              strategy:
                                enum:
                                - string
                                type: string
                              string:
                                properties:
                                  fmt:
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                items:
                                  properties:
                                    fromFieldPath:
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - strategy
                            - string
                            - variables
                            type: object
                          fromFieldPath:
                            type: string
                          patchSetName:
                            type: string
                          policy:
                            properties:
                              fromFieldPath:
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                properties:
                                  appendSlice:
                                    type: boolean
                                  keepMapValues:
                                    type: boolean
                                type: object
                              toFieldPath:
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            type: string
                          transforms:
                            items:
                              properties:
                                convert:
                                  properties:
                                    format:
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                match:
                                  properties:
                                    fallbackTo:
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      items:
                                        properties:
                                          literal:
                                            type: string
                                          regexp:
                                            type: string
                                          result:
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  properties:
                                    clampMax:
                                      format: int64
                                      type: integer
                                    clampMin:
                                      format: int64
                                      type: integer
                                    multiply:
                                      format: int64
                                      type: integer
                                    type:
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  properties:
                                    convert:
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      type: string
                                    join:
                                      properties:
                                        separator:
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      properties:
                                        group:
                                          minimum: 0
                                          type: integer
                                        match:
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      properties:
                                        replace:
                                          type: string
                                        search:
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      type: string
                                    type:
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          type:
                            default: FromCompositeFieldPath
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            type: string
                        type: object
                      type: array
                    readinessChecks:
                      items:
                        properties:
                          fieldPath:
                            type: string
                          matchCondition:
                            properties:
                              status:
                                type: string
                              type:
                                type: string
                            type: object
                          matchInteger:
                            format: int64
                            type: integer
                          matchString:
                            type: string
                          type:
                            enum:
                            - MatchString
                            - MatchInteger
                            - NonEmpty
                            - MatchTrue
                            - MatchFalse
                            - MatchCondition
                            - None
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                  type: object
                type: array
              writeConnectionSecretsToNamespace:
                type: string
            required:
            - compositeTypeRef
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
