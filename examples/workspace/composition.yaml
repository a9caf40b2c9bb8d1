# A sandbox with a volume, and a cache server that only the holder of its token can use.
# Objects go into the claim's namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: workspace-secrets
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: agent-workspace
spec:
  compositeTypeRef: {apiVersion: example.paddock.dev/v1, kind: XAgentWorkspace}
  writeConnectionSecretsToNamespace: workspace-secrets
  patchSets:
    - name: named-after-the-claim
      patches:
        - {fromFieldPath: spec.claimRef.name, toFieldPath: metadata.name}
    - name: named-after-the-cache
      patches:
        - fromFieldPath: spec.claimRef.name
          toFieldPath: metadata.name
          transforms: &cache [{type: string, string: {fmt: "%s-cache"}}]
  resources:
    - name: credentials
      base: {apiVersion: v1, kind: Secret}
      patches:
        - {type: PatchSet, patchSetName: named-after-the-cache}
        - fromFieldPath: spec.claimRef.name
          toFieldPath: stringData.CACHE_URL
          transforms: [{type: string, string: {fmt: "http://%s-cache:8080"}}]
        # Sandboxes cannot see the composite's UID, but whoever can read these objects can.
        - fromFieldPath: metadata.uid
          toFieldPath: stringData.CACHE_TOKEN
          transforms: [{type: string, string: {type: Convert, convert: ToSha256}}]
      connectionDetails:
        - {name: url, fromConnectionSecretKey: CACHE_URL}
        - {name: token, fromConnectionSecretKey: CACHE_TOKEN}
      readinessChecks: [type: None]

    - name: cache
      base:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          template:
            spec:
              runtimeClassName: paddock
              containers:
                - name: cache
                  image: paddock.local/base
                  readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
                  command:
                    - python3
                    - -c
                    - |
                      import hmac, http.server, os
                      values, bearer = {}, b"Bearer " + os.environb[b"CACHE_TOKEN"]

                      class Cache(http.server.BaseHTTPRequestHandler):
                          def handle_key(self):
                              if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), bearer):
                                  return self.send_error(401)
                              if self.command == "PUT":
                                  values[self.path] = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                              if self.path not in values:
                                  return self.send_error(404)
                              self.send_response(200)
                              self.end_headers()
                              self.wfile.write(values[self.path])

                          do_GET = do_PUT = handle_key

                      http.server.ThreadingHTTPServer(("", 8080), Cache).serve_forever()
      patches:
        - {type: PatchSet, patchSetName: named-after-the-cache}
        - {fromFieldPath: metadata.name, toFieldPath: spec.selector.matchLabels.cache}
        - {fromFieldPath: metadata.name, toFieldPath: spec.template.metadata.labels.cache}
        - fromFieldPath: spec.claimRef.name
          toFieldPath: spec.template.spec.containers[0].envFrom[0].secretRef.name
          transforms: *cache
      readinessChecks:
        - {type: MatchCondition, matchCondition: {type: Available, status: "True"}}

    - name: cache-address
      base:
        apiVersion: v1
        kind: Service
        spec:
          ports: [{port: 8080, protocol: TCP}]
      patches:
        - {type: PatchSet, patchSetName: named-after-the-cache}
        - {fromFieldPath: metadata.name, toFieldPath: spec.selector.cache}
      readinessChecks: [{type: NonEmpty, fieldPath: spec.clusterIP}]

    - name: volume
      base:
        apiVersion: v1
        kind: PersistentVolumeClaim
        spec:
          accessModes: [ReadWriteOnce]
      patches:
        - {type: PatchSet, patchSetName: named-after-the-claim}
        - fromFieldPath: spec.size
          toFieldPath: spec.resources.requests.storage
          transforms: [{type: map, map: {small: 256Mi, large: 4Gi}}]
      readinessChecks: [{type: MatchString, fieldPath: status.phase, matchString: Bound}]

    - name: sandbox
      base:
        apiVersion: agents.x-k8s.io/v1beta1
        kind: Sandbox
        spec:
          podTemplate:
            spec:
              runtimeClassName: paddock
              automountServiceAccountToken: false
              containers:
                - name: main
                  image: paddock.local/base
                  command: [sleep, infinity]
                  workingDir: /workspace
                  volumeMounts: [{name: workspace, mountPath: /workspace}]
              volumes: [name: workspace]
      patches:
        - {type: PatchSet, patchSetName: named-after-the-claim}
        - fromFieldPath: spec.claimRef.name
          toFieldPath: spec.podTemplate.spec.volumes[0].persistentVolumeClaim.claimName
        - fromFieldPath: spec.claimRef.name
          toFieldPath: spec.podTemplate.spec.containers[0].envFrom[0].secretRef.name
          transforms: *cache
        - {type: ToCompositeFieldPath, fromFieldPath: metadata.name, toFieldPath: status.sandbox}
