import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import { bytes, cores, lease, span } from '../data/format.ts'
import { paths } from '../data/kube.ts'
import { useLive, useNow } from '../data/live.ts'
import { go, type Route } from '../data/route.ts'
import { matching, type Sandbox, toSandbox } from '../data/sandbox.ts'
import { useUsage } from '../data/usage.ts'
import { List, nameColumn, numberColumn, stateColumn, textColumn } from '../ui/list.tsx'
import type { Column } from '../ui/table.tsx'
import { Detail } from './detail.tsx'
import { Create } from './verbs.tsx'

export function Sandboxes({ namespace, sandbox }: Route) {
  const live = useLive([paths.sandboxes(namespace)], toSandbox)
  const usage = useUsage(namespace)
  const now = useNow()
  const [filter, setFilter] = useState('')
  const [spares, setSpares] = useState(false)
  const [creating, setCreating] = useState(false)
  const listed = useMemo(() => live.rows.filter((row) => spares || !row.spare), [live, spares])
  const rows = useMemo(() => matching(listed, filter), [listed, filter])
  const open = live.rows.find((row) => row.name === sandbox)
  const usageOf = (row: Sandbox) => (row.state === 'Running' ? usage.value?.get(row.pod) : undefined)
  return (
    <>
      <header>
        <h1>Sandboxes</h1>
        <output aria-busy={live.loading}>
          {rows.length < listed.length && `${rows.length.toLocaleString()} of `}
          {listed.length.toLocaleString()}
        </output>
        <Filter onChange={setFilter} />
        <label class="check">
          <input type="checkbox" checked={spares} onChange={() => setSpares(!spares)} /> Pool members
        </label>
        <button type="button" class="primary" onClick={() => setCreating(true)}>
          New sandbox
        </button>
      </header>
      <List<Sandbox>
        what="sandboxes"
        live={{ ...live, rows }}
        empty={listed.length ? 'No sandbox matches the filter.' : 'This namespace has no sandboxes.'}
        selected={open}
        onOpen={(row) => go({ sandbox: row.name })}
        columns={[
          nameColumn,
          stateColumn,
          ...(listed.some((row) => row.loss || row.missingPolicy) ? [warningColumn(now)] : []),
          textColumn('From', (row) => row.forkedFrom || row.fromSnapshot),
          textColumn('Node', (row) => row.node),
          numberColumn('Lease', (row) => lease(row.leaseEnd, now)),
          numberColumn('CPU cores', (row) => cores(usageOf(row)?.cores)),
          numberColumn('Memory', (row) => bytes(usageOf(row)?.bytes)),
        ]}
      />
      {open && (
        <Detail
          key={open.uid}
          namespace={namespace}
          sandbox={open}
          all={live.rows}
          usage={{ ...usage, value: usageOf(open) }}
        />
      )}
      {creating && <Create namespace={namespace} onClose={() => setCreating(false)} />}
    </>
  )
}

const warningColumn = (now: number): Column<Sandbox> => ({
  title: 'Warning',
  width: '12rem',
  cell: ({ loss, missingPolicy }) => {
    const lost = loss && `${loss.wentBackTo ? 'Recovered' : 'Lost state'} ${span(now - loss.at)} ago`
    const warning = lost ?? (missingPolicy && 'Network policy missing')
    return warning && <span class="state bad">{warning}</span>
  },
})

/** Filter is a search box that "/" goes to. */
function Filter({ onChange }: { onChange(filter: string): void }) {
  const input = useRef<HTMLInputElement>(null)
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (event.key !== '/' || document.activeElement?.matches('input, textarea')) return
      event.preventDefault()
      input.current?.focus()
    }
    addEventListener('keydown', onKeyDown)
    return () => removeEventListener('keydown', onKeyDown)
  }, [])
  return (
    <input
      ref={input}
      type="search"
      aria-label="Filter"
      aria-keyshortcuts="/"
      placeholder="Filter by name, state or label"
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  )
}
