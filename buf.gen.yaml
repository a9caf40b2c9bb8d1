version: v2
plugins:
  - local: bin/tools/protoc-gen-go
    out: .
    opt: module=paddock.dev/paddock
  - local: bin/tools/protoc-gen-connect-go
    out: .
    opt:
      - module=paddock.dev/paddock
      - package_suffix
