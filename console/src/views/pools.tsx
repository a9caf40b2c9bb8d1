import { identity, type KubeObject, paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import type { Route } from '../data/route.ts'
import { List, nameColumn, numberColumn, stateColumn, textColumn } from '../ui/list.tsx'

type PoolObject = KubeObject<{ replicas?: number; sandboxTemplateRef: { name: string } }, { readyReplicas?: number }>

function toPool(pool: PoolObject) {
  const [ready, wanted] = [pool.status?.readyReplicas ?? 0, pool.spec.replicas ?? 1]
  const short = ready < wanted
  return {
    ...identity(pool),
    state: short ? 'Filling' : wanted > 0 ? 'Full' : 'Empty',
    template: pool.spec.sandboxTemplateRef.name,
    ready: `${ready} of ${wanted}`,
    remark: (short && pool.status?.conditions?.find((c) => c.message)?.message) || '',
  }
}

export function Pools({ namespace }: Route) {
  return (
    <>
      <header>
        <h1>Pools</h1>
      </header>
      <List<ReturnType<typeof toPool>>
        what="pools"
        live={useLive([paths.pools(namespace)], toPool)}
        empty="This namespace has no pools."
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Template', (row) => row.template),
          textColumn('Status', (row) => row.remark, 2),
          numberColumn('Ready', (row) => row.ready),
        ]}
      />
    </>
  )
}
