// Hooks for what changes while a view is open.
import { useEffect, useState } from 'preact/hooks'
import { get, openSocket } from './api.ts'
import { type Copy, follow, type Source } from './follow.ts'
import type { KubeObject, Row } from './kube.ts'

const pageSize = 500
/** However fast objects change, a view is drawn at most once in this many milliseconds. */
const batchMs = 100
const longestRestMs = 30_000

export interface Live<R> {
  /** Sorted by name. */
  rows: R[]
  loading: boolean
  error?: unknown
}

/** Watches go by WebSocket, since over plain HTTP a browser has only six connections for all its tabs. */
function sourceAt<T>(path: string, signal: AbortSignal): Source<T> {
  return {
    list: (from) => get(`${path}?limit=${pageSize}&continue=${encodeURIComponent(from)}`, { signal }),
    watch: (version, onChange) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted()
        const socket = openSocket(`${path}?watch=1&allowWatchBookmarks=1&resourceVersion=${version}`, 'json')
        const close = () => socket.close()
        let end = () => reject(new Error('changes cannot be watched, so this list may be out of date'))
        signal.addEventListener('abort', close)
        socket.onopen = () => {
          end = resolve
        }
        socket.onmessage = ({ data }) => onChange(JSON.parse(data))
        socket.onclose = () => {
          signal.removeEventListener('abort', close)
          end()
        }
      }),
    rest: (failures) => new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** failures, longestRestMs))),
  }
}

const byName = (a: Row, b: Row) => Number(a.name > b.name) - Number(a.name < b.name)

/** Follows collections as one list. toRow must be the same function at every call. */
export function useLive<T extends KubeObject, R extends Row>(paths: string[], toRow: (object: T) => R): Live<R> {
  const [live, setLive] = useState<Live<R>>({ rows: [], loading: true })
  useEffect(() => {
    const stop = new AbortController()
    let due = false
    let drawnAt = 0
    const copies = paths.map((path) => {
      const copy: Copy<R> = { rows: new Map(), loading: true }
      void follow(sourceAt<T>(path, stop.signal), toRow, copy, changed, stop.signal)
      return copy
    })
    function draw() {
      if (stop.signal.aborted) return
      due = false
      const rows = copies.flatMap((copy) => [...copy.rows.values()]).sort(byName)
      drawnAt = rows.length ? Date.now() : 0
      setLive({ rows, loading: copies.some((copy) => copy.loading), error: copies.find((copy) => copy.error)?.error })
    }
    function changed() {
      if (!due) setTimeout(draw, Math.max(drawnAt + batchMs - Date.now(), 0))
      due = true
    }
    draw()
    return () => stop.abort()
  }, [paths.join(), toRow])
  return live
}

export interface Loaded<T> {
  value?: T
  error?: unknown
}

/** Loads a value whenever the key changes, and again after each pause of repeatMs while the page is in view. */
export function useLoad<T>(key: string, load: (signal: AbortSignal) => Promise<T>, repeatMs?: number): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string }>({})
  useEffect(() => {
    const stop = new AbortController()
    async function run() {
      const result = await load(stop.signal).then(
        (value) => ({ value }),
        (error) => ({ error }),
      )
      if (stop.signal.aborted) return
      setLoaded({ ...result, key })
      if (repeatMs) setTimeout(() => requestAnimationFrame(run), repeatMs) // A hidden page has no frames.
    }
    void run()
    return () => stop.abort()
  }, [key])
  return loaded.key === key ? loaded : {}
}

/** Returns the time, and draws its component again each second. */
export function useNow(): number {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000)
    return () => clearInterval(timer)
  }, [])
  return now
}
