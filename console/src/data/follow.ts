// Keeps a copy of a Kubernetes collection: a paged list, then a watch from where that ended.
import { hasStatus } from './failure.ts'
import type { KubeObject } from './kube.ts'

export interface Page<T> {
  kind: string
  metadata: { resourceVersion: string; continue?: string }
  items: T[]
}

export type Change<T> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T }
  | { type: 'ERROR'; object: { message: string } }

export interface Source<T> {
  list(continueFrom: string): Promise<Page<T>>
  /** Resolves when the watch ends, and rejects if it could not begin. */
  watch(version: string, onChange: (change: Change<T>) => void): Promise<void>
  /** Waits before the next attempt. */
  rest(failures: number): Promise<void>
}

export interface Copy<R> {
  /** By UID. */
  rows: Map<string, R>
  loading: boolean
  error?: unknown
}

/** Follows a source until the signal ends that, and calls changed after each change to the copy. */
export async function follow<T extends KubeObject, R>(
  source: Source<T>,
  toRow: (object: T) => R,
  copy: Copy<R>,
  changed: () => void,
  signal: AbortSignal,
) {
  let version = ''

  async function list() {
    // A first list shows each page as it comes. A later one replaces the old rows in one step.
    const rows = copy.loading ? copy.rows : new Map<string, R>()
    rows.clear()
    let page: Page<T> | undefined
    do {
      page = await source.list(page?.metadata.continue ?? '')
      const kind = page.kind.replace(/List$/, '') // The items of built-in kinds do not say.
      for (const item of page.items) rows.set(item.metadata.uid, toRow({ ...item, kind }))
      changed()
    } while (page.metadata.continue)
    Object.assign(copy, { rows, loading: false, error: undefined })
    version = page.metadata.resourceVersion
    changed()
  }

  function apply({ type, object }: Change<T>) {
    if (type === 'ERROR') {
      version = '' // Most likely it has expired. A new list mends that and anything else.
      return
    }
    version = object.metadata.resourceVersion
    if (type === 'BOOKMARK') return
    if (type === 'DELETED') copy.rows.delete(object.metadata.uid)
    else copy.rows.set(object.metadata.uid, toRow(object))
    changed()
  }

  for (let failures = 0; !signal.aborted; await source.rest(failures)) {
    try {
      if (!version) await list()
      await source.watch(version, apply)
      failures = 0
    } catch (error) {
      failures++
      version = ''
      if (hasStatus(error, 410)) continue // The list expired between two pages.
      if (hasStatus(error, 403)) copy.rows.clear()
      Object.assign(copy, { loading: false, error })
      changed()
    }
  }
}
