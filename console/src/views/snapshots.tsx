import { useState } from 'preact/hooks'
import { bytes } from '../data/format.ts'
import { paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import type { Route } from '../data/route.ts'
import { type Snapshot, toSnapshot } from '../data/sandbox.ts'
import { List, nameColumn, numberColumn, stateColumn, textColumn } from '../ui/list.tsx'
import { Create } from './verbs.tsx'

export function Snapshots({ namespace }: Route) {
  const live = useLive([paths.snapshots(namespace)], toSnapshot)
  const [chosen, setChosen] = useState<Snapshot>()
  return (
    <>
      <header>
        <h1>Snapshots</h1>
        <p>Choose one to start a sandbox from it.</p>
      </header>
      <List<Snapshot>
        what="snapshots"
        live={{ ...live, rows: live.rows.filter((row) => row.named) }}
        empty="This namespace has no snapshots."
        onOpen={setChosen}
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Sandbox', (row) => row.source),
          textColumn('Node', (row) => row.node),
          numberColumn('Size', (row) => bytes(row.bytes)),
        ]}
      />
      {chosen && <Create namespace={namespace} snapshot={chosen.name} onClose={() => setChosen(undefined)} />}
    </>
  )
}
