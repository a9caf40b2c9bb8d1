// The pane of the open sandbox.

import { useState } from 'preact/hooks'
import { messageOf } from '../data/failure.ts'
import { bytes, cores } from '../data/format.ts'
import type { Loaded } from '../data/live.ts'
import { href } from '../data/route.ts'
import type { Sandbox } from '../data/sandbox.ts'
import type { Usage } from '../data/usage.ts'
import { Facts } from '../ui/facts.tsx'
import { State } from '../ui/state.tsx'
import { FileBrowser } from './files.tsx'
import { Timeline } from './history.tsx'
import { Shell } from './terminal.tsx'
import { Tree } from './tree.tsx'
import { Verbs } from './verbs.tsx'

const tabs = ['Overview', 'Terminal', 'Files', 'History'] as const

const moment = (time: number, timeStyle: 'short' | 'medium' = 'short') =>
  new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle })

interface Props {
  namespace: string
  sandbox: Sandbox
  all: Sandbox[]
  usage: Loaded<Usage>
}

export function Detail({ namespace, sandbox, all, usage }: Props) {
  const [tab, setTab] = useState<(typeof tabs)[number]>('Overview')
  // A shell or a file call that begins during a move waits for it.
  const running = sandbox.state === 'Running' || sandbox.state === 'Moving'
  const stopped = <p class="empty">This sandbox is not running.</p>
  return (
    <section class="detail" aria-label={sandbox.name}>
      <header>
        <h2>{sandbox.name}</h2>
        <State state={sandbox.state} />
        <Verbs namespace={namespace} sandbox={sandbox} />
        {sandbox.loss && (
          <p class="notice bad" role="status">
            <strong>
              Lost state on {moment(sandbox.loss.at)}
              {sandbox.loss.wentBackTo && `, and went back to ${moment(sandbox.loss.wentBackTo, 'medium')}`}.
            </strong>{' '}
            {sandbox.loss.message}
          </p>
        )}
        {sandbox.missingPolicy && (
          <p class="notice bad" role="status">
            <strong>Network policy missing.</strong> {sandbox.missingPolicy}
          </p>
        )}
      </header>
      <nav class="tabs" aria-label="Parts of the sandbox">
        {tabs.map((name) => (
          <button type="button" key={name} aria-pressed={name === tab} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
        <a href={href({})}>Close</a>
      </nav>
      {tab === 'Overview' && (
        <div class="overview">
          <Facts facts={factsOf(sandbox, usage)} />
          <Tree namespace={namespace} name={sandbox.name} sandboxes={all} />
        </div>
      )}
      {running && <Shell namespace={namespace} sandbox={sandbox} shown={tab === 'Terminal'} />}
      {running && tab === 'Files' && <FileBrowser namespace={namespace} sandbox={sandbox.name} />}
      {tab === 'History' && <Timeline namespace={namespace} sandbox={sandbox} />}
      {!running && (tab === 'Terminal' || tab === 'Files') && stopped}
    </section>
  )
}

function factsOf(sandbox: Sandbox, { value, error }: Loaded<Usage>) {
  const then = sandbox.pausesAtExpiry ? ', then paused' : ''
  const withoutEnd = sandbox.leaseStopped ? 'Starts again when it resumes' : 'No end'
  return {
    Status: sandbox.remark,
    Image: sandbox.image,
    Node: sandbox.node,
    Address: sandbox.address,
    Usage: value ? `${cores(value.cores)} cores, ${bytes(value.bytes)}` : error ? `Unknown: ${messageOf(error)}` : '',
    Created: moment(sandbox.created),
    Lease: sandbox.leaseEnd ? `Until ${moment(sandbox.leaseEnd)}${then}` : withoutEnd,
    Labels: sandbox.labels.join('\n'),
  }
}
