import { get } from './api.ts'
import { quantity } from './format.ts'
import { paths } from './kube.ts'
import { type Loaded, useLoad } from './live.ts'

export interface Usage {
  cores: number
  bytes: number
}

interface PodMetrics {
  metadata: { name: string }
  containers: { usage: { cpu: string; memory: string } }[]
}

const refreshMs = 5000

function total({ containers }: PodMetrics): Usage {
  const sum = (resource: 'cpu' | 'memory') => containers.reduce((sum, { usage }) => sum + quantity(usage[resource]), 0)
  return { cores: sum('cpu'), bytes: sum('memory') }
}

/** Returns the usage of a namespace's Pods by name. The metrics API has no watch. */
export function useUsage(namespace: string): Loaded<Map<string, Usage>> {
  async function load(signal: AbortSignal) {
    const { items } = await get<{ items: PodMetrics[] }>(paths.usage(namespace), { signal })
    return new Map(items.map((pod) => [pod.metadata.name, total(pod)]))
  }
  return useLoad(namespace, load, refreshMs)
}
