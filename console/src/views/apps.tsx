import { identity, type KubeObject, paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import type { Route } from '../data/route.ts'
import { List, nameColumn, numberColumn, stateColumn, textColumn } from '../ui/list.tsx'

type Workload = KubeObject<
  { replicas: number; template: { spec: { containers: { image: string }[] } } },
  { readyReplicas?: number }
>

function toApp(app: Workload) {
  const [ready, wanted] = [app.status?.readyReplicas ?? 0, app.spec.replicas]
  const halted = app.metadata.annotations?.['deploy.cloud.sealos.io/pause'] ? 'Paused' : 'Stopped'
  return {
    ...identity(app),
    state: wanted === 0 ? halted : ready < wanted ? 'Starting' : 'Running',
    kind: app.kind,
    images: app.spec.template.spec.containers.map((container) => container.image).join(', '),
    ready: `${ready} of ${wanted}`,
  }
}

export function Apps({ namespace }: Route) {
  return (
    <>
      <header>
        <h1>Apps</h1>
      </header>
      <List<ReturnType<typeof toApp>>
        what="apps"
        live={useLive([paths.deployments(namespace), paths.statefulSets(namespace)], toApp)}
        empty="This namespace has no apps."
        columns={[
          nameColumn,
          stateColumn,
          textColumn('Kind', (row) => row.kind),
          textColumn('Image', (row) => row.images, 2),
          numberColumn('Ready', (row) => row.ready),
        ]}
      />
    </>
  )
}
