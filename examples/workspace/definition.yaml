apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xagentworkspaces.example.paddock.dev
spec:
  group: example.paddock.dev
  names: {kind: XAgentWorkspace, plural: xagentworkspaces}
  claimNames: {kind: AgentWorkspace, plural: agentworkspaces}
  connectionSecretKeys: [url, token]
  versions:
    - name: v1
      served: true
      referenceable: true
      additionalPrinterColumns:
        - {name: SANDBOX, type: string, jsonPath: .status.sandbox}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  description: How large the volume at /workspace is.
                  type: string
                  enum: [small, large]
                  default: small
            status:
              type: object
              properties:
                sandbox:
                  description: The name to give "paddock exec".
                  type: string
