// What every Kubernetes object has, and where the kinds that the console shows are served.

export interface Condition {
  type: string
  status: string
  reason?: string
  message?: string
  lastTransitionTime?: string
}

export interface KubeObject<Spec = unknown, Status = unknown> {
  kind: string
  metadata: {
    name: string
    uid: string
    resourceVersion: string
    creationTimestamp: string
    deletionTimestamp?: string
    labels?: Record<string, string>
    annotations?: Record<string, string>
  }
  spec: Spec
  status?: Status & { conditions?: Condition[] }
}

/** Row is what the console keeps of an object, which is far less than the object. */
export interface Row {
  uid: string
  name: string
  created: number
}

export function identity({ metadata }: KubeObject): Row {
  return { uid: metadata.uid, name: metadata.name, created: Date.parse(metadata.creationTimestamp) }
}

export const condition = (object: KubeObject, type: string) => object.status?.conditions?.find((c) => c.type === type)

export const is = (object: KubeObject, type: string) => condition(object, type)?.status === 'True'

export const namespaced = (api: string, resource: string) => (namespace: string) =>
  `${api}/namespaces/${encodeURIComponent(namespace)}/${resource}`

export const paths = {
  sandboxes: namespaced('apis/agents.x-k8s.io/v1beta1', 'sandboxes'),
  snapshots: namespaced('apis/paddock.dev/v1alpha1', 'sandboxsnapshots'),
  pools: namespaced('apis/extensions.agents.x-k8s.io/v1beta1', 'sandboxwarmpools'),
  usage: namespaced('apis/metrics.k8s.io/v1beta1', 'pods'),
  deployments: namespaced('apis/apps/v1', 'deployments'),
  statefulSets: namespaced('apis/apps/v1', 'statefulsets'),
  namespaces: 'api/v1/namespaces',
  nodes: 'api/v1/nodes',
  maintenance: 'apis/repairman.k8s.io/v1/maintenancerequests',
  /** The console's own routes for a namespace's sandboxes. */
  own: (namespace: string) => `sandboxes/${encodeURIComponent(namespace)}`,
}
