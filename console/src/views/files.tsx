import { useRef, useState } from 'preact/hooks'
import { messageOf } from '../data/failure.ts'
import { type Entry, Files, previewBytes } from '../data/files.ts'
import { bytes } from '../data/format.ts'
import { useLoad } from '../data/live.ts'
import { Alert, useAction } from '../ui/action.tsx'
import { valuesOf } from '../ui/dialog.tsx'
import { numberColumn, Trouble, textColumn } from '../ui/list.tsx'
import { Table } from '../ui/table.tsx'

const columns = [
  textColumn<Entry>('Name', (entry) => (entry.directory ? `${entry.name}/` : entry.name), 4),
  textColumn<Entry>('Mode', (entry) => entry.permissions),
  textColumn<Entry>('Owner', (entry) => entry.owner),
  numberColumn<Entry>('Size', (entry) => (entry.directory ? '' : bytes(entry.size))),
]

export function FileBrowser({ namespace, sandbox }: { namespace: string; sandbox: string }) {
  const files = new Files(namespace, sandbox)
  const [{ path, visit }, setPlace] = useState({ path: '/', visit: 0 })
  const [open, setOpen] = useState<Entry>()
  const listing = useLoad(String(visit), (signal) => files.list(path, signal))
  const picker = useRef<HTMLInputElement>(null)
  const { busy, error, run } = useAction()

  function enter(path: string) {
    setOpen(undefined)
    setPlace((place) => ({ path, visit: place.visit + 1 }))
  }

  async function upload(input: HTMLInputElement) {
    const chosen = [...(input.files ?? [])]
    input.value = '' // Or the same file could not be chosen again.
    const taken = chosen.filter((file) => listing.value?.some((entry) => entry.name === file.name))
    if (taken.length > 0 && !confirm(`Replace ${taken.map((file) => file.name).join(', ')}?`)) return
    try {
      for (const file of chosen) await files.upload(path, file)
    } finally {
      enter(path)
    }
  }

  return (
    <div class="files">
      <div class="column">
        <form
          class="bar"
          onSubmit={(event) => {
            event.preventDefault()
            enter(valuesOf(event.currentTarget)('path') || '/')
          }}
        >
          <button type="button" onClick={() => enter(path.replace(/\/?[^/]*\/?$/, '') || '/')}>
            Up
          </button>
          <PathInput path={path} />
          <button type="button" aria-busy={busy} disabled={!listing.value} onClick={() => picker.current?.click()}>
            Upload
          </button>
        </form>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => run(() => upload(currentTarget))}
        />
        <Alert message={error} />
        <Trouble what="files" error={listing.error} />
        <Table
          label="files"
          columns={columns}
          rows={listing.value ?? []}
          empty={listing.error ? '' : listing.value ? 'This directory is empty.' : 'Loading…'}
          selected={open}
          onOpen={(entry) => (entry.directory ? enter(entry.uid) : setOpen(entry))}
        />
      </div>
      {open && <Preview key={open.uid} files={files} entry={open} />}
    </div>
  )
}

/** PathInput follows the path, and keeps what is being typed while the page is drawn again. */
function PathInput({ path }: { path: string }) {
  const [typed, setTyped] = useState({ over: path, text: path })
  if (typed.over !== path) setTyped({ over: path, text: path })
  return (
    <input
      name="path"
      aria-label="Directory"
      autocomplete="off"
      spellcheck={false}
      value={typed.text}
      onInput={(event) => setTyped({ over: path, text: event.currentTarget.value })}
    />
  )
}

function Preview({ files, entry }: { files: Files; entry: Entry }) {
  const content = useLoad(entry.uid, (signal) => files.preview(entry.uid, signal))
  const { busy, error, run } = useAction()
  return (
    <section class="column" aria-label="Preview">
      <div class="bar">
        <h3>{entry.name}</h3>
        <button type="button" aria-busy={busy} onClick={() => run(() => files.download(entry))}>
          Download
        </button>
      </div>
      <Alert message={content.error ? messageOf(content.error) : error} />
      {content.value === null && <p class="empty">This file is not text.</p>}
      {content.value?.cut && <p class="notice">These are the first {bytes(previewBytes)}.</p>}
      {content.value && <pre>{content.value.text}</pre>}
    </section>
  )
}
