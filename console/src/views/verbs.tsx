// The verbs' buttons and forms.
import { useState } from 'preact/hooks'
import { post, request } from '../data/api.ts'
import { paths } from '../data/kube.ts'
import { go } from '../data/route.ts'
import type { Sandbox } from '../data/sandbox.ts'
import { Alert, useAction } from '../ui/action.tsx'
import { Dialog, Field, type Values } from '../ui/dialog.tsx'

const LeaseField = ({ unset, max }: { unset: string; max: number }) => (
  <Field label="Lease in minutes" name="lease" type="number" min={1} max={max} placeholder={unset} />
)

const leaseSeconds = (values: Values) => Number(values('lease')) * 60

/** A lease that the user has not asked for ends in a pause. */
function forkOptions(values: Values) {
  const ttlSeconds = leaseSeconds(values)
  return { count: Number(values('count')), ttlSeconds, pauseAtExpiry: ttlSeconds === 0 }
}

export function Create({ namespace, snapshot, onClose }: { namespace: string; snapshot?: string; onClose(): void }) {
  async function create(values: Values) {
    const source = { image: values('image'), template: values('template'), snapshot }
    const options = { name: values('name'), ...source, ttlSeconds: leaseSeconds(values) }
    const { name } = await post<{ name: string }>(paths.own(namespace), options)
    go({ namespace, sandbox: name })
  }
  return (
    <Dialog
      title={snapshot ? `New sandbox from ${snapshot}` : 'New sandbox'}
      verb="Create"
      onSubmit={create}
      onClose={onClose}
    >
      <Field label="Name" name="name" placeholder="Generated" />
      {!snapshot && <Field label="Image" name="image" placeholder="paddock.local/base" />}
      {!snapshot && <Field label="Template" name="template" placeholder="None" />}
      <LeaseField unset="No end" max={525_600} />
    </Dialog>
  )
}

type Form = 'Snapshot' | 'Fork' | 'Move' | 'Delete'

export function Verbs({ namespace, sandbox: { name, state } }: { namespace: string; sandbox: Sandbox }) {
  const [form, setForm] = useState<Form>()
  const { busy, error, run } = useAction()
  const verb = (verb: string, options?: object) => post(`${paths.sandboxes(namespace)}/${name}/${verb}`, options)
  const own = `${paths.own(namespace)}/${name}`
  const running = state === 'Running'
  const capturable = running || state === 'Paused'
  const toggle = running || state === 'Pausing' ? 'Pause' : 'Resume'
  const opener = (form: Form, enabled: boolean) => (
    <button
      type="button"
      class={form === 'Delete' ? 'danger' : undefined}
      disabled={!enabled}
      onClick={() => setForm(form)}
    >
      {form}
    </button>
  )
  const dialog = { title: `${form} ${name}`, verb: form ?? '', onClose: () => setForm(undefined) }
  return (
    <>
      <div class="buttons">
        <button type="button" aria-busy={busy} onClick={() => run(() => verb(toggle.toLowerCase()))}>
          {toggle}
        </button>
        {opener('Snapshot', capturable)}
        {opener('Fork', capturable)}
        {opener('Move', running)}
        {opener('Delete', true)}
      </div>
      <Alert message={error} />
      {form === 'Snapshot' && (
        <Dialog {...dialog} onSubmit={(values) => verb('snapshot', { name: values('name') })}>
          <Field label="Name" name="name" placeholder="Generated" />
        </Dialog>
      )}
      {form === 'Fork' && (
        <Dialog {...dialog} onSubmit={(values) => verb('fork', forkOptions(values))}>
          <Field label="Copies" name="count" type="number" min={1} placeholder="1" />
          <LeaseField unset="The node's default, then paused" max={24 * 60} />
        </Dialog>
      )}
      {form === 'Move' && (
        <Dialog {...dialog} onSubmit={(values) => post(`${own}/move`, { to: values('node') })}>
          <Field label="Node" name="node" placeholder="Any other" />
        </Dialog>
      )}
      {form === 'Delete' && (
        <Dialog {...dialog} danger onSubmit={() => request(own, { method: 'DELETE' }).then(() => go({ namespace }))}>
          <p>Its memory and files are lost. Its snapshots and forks stay.</p>
        </Dialog>
      )}
    </>
  )
}
