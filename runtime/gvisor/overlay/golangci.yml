# For the overlay, which hack/lint checks in its place among gVisor's files.
version: "2"

linters:
  default: none
  enable: [errcheck, gocritic, ineffassign, misspell, revive]
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path-except: /paddock_[^/]*\.go$
        text: .
