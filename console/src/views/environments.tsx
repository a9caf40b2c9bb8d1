import { get } from '../data/api.ts'
import { condition, identity, is, type KubeObject, namespaced } from '../data/kube.ts'
import { useLive, useLoad } from '../data/live.ts'
import type { Route } from '../data/route.ts'
import { List, nameColumn, stateColumn, textColumn } from '../ui/list.tsx'

interface Discovery {
  items: {
    metadata: { name: string }
    versions: { version: string; resources?: { resource: string; scope: string; categories?: string[] }[] }[]
  }[]
}

/** Finds the kinds of claims and composites by discovery, which unlike their definitions anyone may read. */
async function findKinds(namespace: string, signal: AbortSignal): Promise<string[]> {
  const headers = { Accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' }
  const found = new Map<string, string>()
  for (const { metadata, versions } of (await get<Discovery>('apis', { headers, signal })).items) {
    // The preferred version is first, and so wins.
    for (const { version, resources = [] } of versions.toReversed()) {
      const api = `apis/${metadata.name}/${version}`
      for (const { resource, scope, categories } of resources) {
        if (!categories?.some((category) => category === 'claim' || category === 'composite')) continue
        const path = scope === 'Cluster' ? `${api}/${resource}` : namespaced(api, resource)(namespace)
        found.set(`${resource}.${metadata.name}`, path)
      }
    }
  }
  return [...found.values()]
}

interface Injected {
  resourceRef?: { kind: string; name: string }
  resourceRefs?: { kind: string; name: string }[]
  claimRef?: { namespace: string }
}

function toEnvironment(object: KubeObject<(Injected & { crossplane?: Injected }) | undefined>) {
  const { resourceRef, resourceRefs, claimRef } = object.spec?.crossplane ?? object.spec ?? {}
  const failed = condition(object, 'Synced')?.status === 'False'
  const state = failed ? 'Failed' : is(object, 'Ready') ? 'Ready' : 'Waiting'
  return {
    ...identity(object),
    state: object.metadata.deletionTimestamp ? 'Deleting' : state,
    kind: object.kind,
    parts: (resourceRef ? [resourceRef] : (resourceRefs ?? [])).map(({ kind, name }) => `${kind} ${name}`).join(',\n'),
    remark: condition(object, failed ? 'Synced' : 'Ready')?.message ?? '',
    claimedIn: claimRef?.namespace,
  }
}

export function Environments({ namespace }: Route) {
  const kinds = useLoad(namespace, (signal) => findKinds(namespace, signal))
  const live = useLive(kinds.value ?? [], toEnvironment)
  const rows = live.rows.filter(({ claimedIn = namespace }) => claimedIn === namespace)
  return (
    <>
      <header>
        <h1>Environments</h1>
      </header>
      <List<ReturnType<typeof toEnvironment>>
        what="every kind of environment"
        live={{ rows, loading: !kinds.value || live.loading, error: kinds.error ?? live.error }}
        empty="This namespace has no environments."
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Kind', (row) => row.kind, 2),
          textColumn('Made of', (row) => row.parts, 3),
          textColumn('Status', (row) => row.remark, 2),
        ]}
      />
    </>
  )
}
