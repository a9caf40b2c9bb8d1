// A sandbox's checkpoints, snapshots and forks, and the files that have changed since one.
import { post } from './api.ts'
import { paths } from './kube.ts'

interface PointObject {
  type: 'Checkpoint' | 'Snapshot' | 'Fork'
  name: string
  time: string
  reason?: string
  filesOnly?: boolean
  sizeBytes?: number
  addedBytes?: number
}

export interface Point extends Omit<PointObject, 'time'> {
  /** What the verbs take for it. */
  uid: string
  time: number
}

export interface Timeline {
  /** Newest first. */
  points: Point[]
  unreachableNodes: string[]
}

export interface FileChange {
  container?: string
  path: string
  change: 'Added' | 'Changed' | 'Removed'
  directory?: boolean
  detail?: string
  patch?: string
}

export interface Changes {
  changes: FileChange[]
  truncated?: boolean
}

function toPoint(point: PointObject): Point {
  const uid = point.type === 'Checkpoint' ? point.name : `${point.type.toLowerCase()}/${point.name}`
  return { ...point, uid, time: Date.parse(point.time) }
}

export class History {
  readonly #sandbox: string

  constructor(namespace: string, sandbox: string) {
    this.#sandbox = `${paths.sandboxes(namespace)}/${sandbox}`
  }

  call<T>(verb: string, options?: object, signal?: AbortSignal): Promise<T> {
    return post(`${this.#sandbox}/${verb}`, options, signal)
  }

  async list(signal: AbortSignal): Promise<Timeline> {
    type Reply = { points: PointObject[]; unreachableNodes?: string[] }
    const { points, unreachableNodes = [] } = await this.call<Reply>('history', {}, signal)
    return { points: points.map(toPoint).reverse(), unreachableNodes }
  }

  /** Returns what has changed since a point, or what a fork has that the sandbox does not. */
  changes(point: Point, options: { path?: string; patch?: boolean }, signal: AbortSignal): Promise<Changes> {
    return this.call('diff', { [point.type === 'Fork' ? 'to' : 'from']: point.uid, ...options }, signal)
  }
}
