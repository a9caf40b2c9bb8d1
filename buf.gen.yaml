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
inputs:
  - directory: proto
    # The gateway loads descriptors instead: see internal/gateway/protocol.
    exclude_paths: [proto/kubernetes]
