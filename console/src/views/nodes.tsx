import { bytes, quantity } from '../data/format.ts'
import { condition, identity, is, type KubeObject, paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import { List, nameColumn, numberColumn, stateColumn, textColumn } from '../ui/list.tsx'

type NodeObject = KubeObject<{ unschedulable?: boolean }, { allocatable?: { cpu?: string; memory?: string } }>

function toNode(node: NodeObject) {
  const { cpu = '0', memory = '0' } = node.status?.allocatable ?? {}
  return {
    ...identity(node),
    state: !is(node, 'Ready') ? 'NotReady' : node.spec.unschedulable ? 'Cordoned' : 'Ready',
    runs: node.metadata.labels?.['paddock.dev/node'] === 'true' ? 'Paddock' : 'kubelet',
    cores: Number(quantity(cpu).toFixed(2)),
    memory: bytes(quantity(memory)),
  }
}

type RequestObject = KubeObject<{ name?: string; state?: string }, { drain?: { moved?: number } }>

function toRequest(request: RequestObject) {
  const state = request.spec.state ?? 'Pending'
  const cause = condition(request, state === 'Pending' ? 'Waiting' : 'Drained')
  return {
    ...identity(request),
    state,
    node: request.spec.name ?? '',
    remark: cause?.message || cause?.reason || '',
    moved: request.status?.drain ? (request.status.drain.moved ?? 0) : '',
  }
}

export function Nodes() {
  const nodes = useLive([paths.nodes], toNode)
  const requests = useLive([paths.maintenance], toRequest)
  const open = requests.rows.filter((request) => request.state !== 'Completed')
  const maintenanceOf = (node: string) => open.flatMap((request) => (request.node === node ? request.state : []))
  return (
    <>
      <header>
        <h1>Nodes</h1>
      </header>
      <List<ReturnType<typeof toNode>>
        what="nodes"
        live={nodes}
        empty="There are no nodes."
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Runs', (row) => row.runs),
          textColumn('Maintenance', (row) => maintenanceOf(row.name).join(', ')),
          numberColumn('CPU cores', (row) => row.cores),
          numberColumn('Memory', (row) => row.memory),
        ]}
      />
      <header>
        <h2>Maintenance</h2>
      </header>
      <List<ReturnType<typeof toRequest>>
        what="maintenance requests"
        live={requests}
        empty="No maintenance has been requested."
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Node', (row) => row.node),
          textColumn('Status', (row) => row.remark, 3),
          numberColumn('Moved', (row) => row.moved),
        ]}
      />
    </>
  )
}
