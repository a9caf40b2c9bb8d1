// The timeline of the open sandbox, and what can be done with a point of it.
import { useState } from 'preact/hooks'
import { bytes, span } from '../data/format.ts'
import { type FileChange, History, type Point } from '../data/history.ts'
import { useLoad, useNow } from '../data/live.ts'
import type { Sandbox } from '../data/sandbox.ts'
import { Alert, useAction } from '../ui/action.tsx'
import { Dialog, Field } from '../ui/dialog.tsx'
import { numberColumn, Trouble, textColumn } from '../ui/list.tsx'
import { type Column, Table } from '../ui/table.tsx'

const refreshMs = 5000

const reasons: Record<string, string> = {
  Periodic: 'Checkpoint',
  Requested: 'Checkpoint, on request',
  Pause: 'Paused',
  Snapshot: 'Snapshot taken',
  Fork: 'Forked',
  Rollback: 'Before a rollback',
  Start: 'Started',
}

const tones = { Checkpoint: 'idle', Snapshot: 'held', Fork: 'good' }

const clock = (time: number) => new Date(time).toLocaleString([], { dateStyle: 'short', timeStyle: 'medium' })

const describe = ({ type, reason = '', filesOnly }: Point) =>
  (reasons[reason] ?? type) + (filesOnly ? ', files only' : '')

function columns(now: number): Column<Point>[] {
  const mark = (point: Point) => <span class={`state ${tones[point.type]}`}>{point.name}</span>
  return [
    { title: 'Point', width: 'minmax(8rem, 1fr)', cell: mark },
    textColumn('Event', describe),
    numberColumn('Added', (point) => bytes(point.addedBytes)),
    numberColumn('Age', (point) => span(now - point.time)),
  ]
}

export function Timeline({ namespace, sandbox }: { namespace: string; sandbox: Sandbox }) {
  const history = new History(namespace, sandbox.name)
  const [version, setVersion] = useState(0)
  const [openUID, setOpenUID] = useState('')
  const { value, error: trouble } = useLoad(`${sandbox.state} ${version}`, (signal) => history.list(signal), refreshMs)
  const { busy, error, run } = useAction()
  const now = useNow()
  const changed = () => setVersion((version) => version + 1)
  const open = value?.points.find((point) => point.uid === openUID)
  return (
    <div class="files">
      <div class="column timeline">
        <div class="bar">
          <h3>Timeline</h3>
          <button
            type="button"
            aria-busy={busy}
            disabled={sandbox.state !== 'Running'}
            onClick={() => run(() => history.call('checkpoint').then(changed))}
          >
            Checkpoint now
          </button>
        </div>
        <Alert message={error} />
        <Trouble what="the history" error={trouble} />
        {value?.unreachableNodes.map((node) => (
          <p class="notice" role="status" key={node}>
            Node {node} does not answer, so its checkpoints are not listed.
          </p>
        ))}
        <Table
          label="history"
          columns={columns(now)}
          rows={value?.points ?? []}
          empty={trouble ? '' : value ? 'This sandbox has no checkpoint yet.' : 'Loading…'}
          selected={open}
          onOpen={(point) => setOpenUID(point.uid)}
        />
      </div>
      {openUID && <OpenPoint key={openUID} history={history} sandbox={sandbox} point={open} onChange={changed} />}
    </div>
  )
}

interface PointProps {
  history: History
  sandbox: Sandbox
  /** It is missing while the timeline loads, as it does during a rollback. */
  point?: Point
  onChange(): void
}

function OpenPoint({ history, sandbox, point: latest, onChange }: PointProps) {
  const [first] = useState(latest)
  const [form, setForm] = useState<'Roll back' | 'Fork' | 'Snapshot'>()
  const [compared, setCompared] = useState(0)
  const point = latest ?? first
  if (!point) return null
  const call = (verb: string, options: object) => history.call(verb, options).then(onChange)
  const opener = (name: typeof form) => (
    <button type="button" onClick={() => setForm(name)}>
      {name}
    </button>
  )
  const dialog = { title: `${form} ${sandbox.name}`, verb: form ?? '', onClose: () => setForm(undefined) }
  return (
    <section class="column" aria-label="Point">
      <div class="bar">
        <h3 title={point.name}>{clock(point.time)}</h3>
        <div class="buttons">
          {/* To compare takes a checkpoint, so it waits to be asked for. */}
          <button type="button" onClick={() => setCompared(compared + 1)}>
            Compare
          </button>
          {opener('Roll back')}
          {point.type === 'Checkpoint' && opener('Fork')}
          {point.type === 'Checkpoint' && opener('Snapshot')}
        </div>
      </div>
      {compared > 0 ? (
        <ChangeList key={compared} history={history} point={point} />
      ) : (
        <p class="empty">
          {point.type === 'Fork'
            ? 'A rollback to a fork adopts its present state.'
            : `${point.filesOnly ? 'Files alone' : 'Memory and files'}, ${bytes(point.sizeBytes)} in all.`}
        </p>
      )}
      {form === 'Roll back' && (
        <Dialog {...dialog} danger onSubmit={() => call('rollback', { to: point.uid }).then(() => setCompared(0))}>
          <p>
            It gets the state of {point.name}, and its connections are reset. Its present state is kept as a checkpoint,
            so this can be undone.
          </p>
        </Dialog>
      )}
      {form === 'Fork' && (
        <Dialog
          {...dialog}
          onSubmit={(values) => call('fork', { at: point.uid, count: Number(values('count')), pauseAtExpiry: true })}
        >
          <Field label="Copies" name="count" type="number" min={1} placeholder="1" />
        </Dialog>
      )}
      {form === 'Snapshot' && (
        <Dialog {...dialog} onSubmit={(values) => call('snapshot', { at: point.uid, name: values('name') })}>
          <Field label="Name" name="name" placeholder="Generated" />
        </Dialog>
      )}
    </section>
  )
}

type ChangeRow = FileChange & { uid: string }

const changeColumns = [
  textColumn<ChangeRow>('File', (row) => row.uid + (row.directory ? '/' : ''), 4),
  textColumn<ChangeRow>('Change', (row) => row.change + (row.detail ? ` (${row.detail})` : '')),
]

function ChangeList({ history, point }: { history: History; point: Point }) {
  const { value, error } = useLoad(point.uid, (signal) => history.changes(point, {}, signal))
  const [openUID, setOpenUID] = useState('')
  const rows = (value?.changes ?? []).map((c) => ({ ...c, uid: (c.container ? `${c.container}:` : '') + c.path }))
  const open = rows.find((row) => row.uid === openUID)
  return (
    <>
      <Trouble what="the changes" error={error} />
      {value?.truncated && <p class="notice">These are the first {rows.length} changes.</p>}
      <Table
        label="changes"
        columns={changeColumns}
        rows={rows}
        empty={error ? '' : value ? 'No file differs.' : 'Comparing…'}
        selected={open}
        onOpen={(row) => setOpenUID(row.directory ? '' : row.uid)}
      />
      {open && <Patch key={open.uid} history={history} point={point} file={open} />}
    </>
  )
}

function Patch({ history, point, file: { path, container } }: { history: History; point: Point; file: FileChange }) {
  const { value, error } = useLoad(path, (signal) => history.changes(point, { path, patch: true }, signal))
  const change = value?.changes.find((other) => other.path === path && other.container === container)
  return (
    <>
      <Trouble what="the changes" error={error} />
      {value && <pre>{change?.patch || change?.detail || 'Its contents are the same.'}</pre>}
    </>
  )
}
