// Sandboxes and snapshots as rows. Their states are the words of "paddock ls".
import { condition, identity, is, type KubeObject, type Row } from './kube.ts'

export type SandboxObject = KubeObject<
  { podTemplate: { spec: { containers: { name: string; image?: string }[] } } },
  {
    phase?: string
    message?: string
    expiry?: { time?: string; action: string }
    origin?: { sandbox?: string; snapshot?: string }
    recovery?: { time: string }
    nodeName?: string
    podIPs?: string[]
  }
>

export interface Sandbox extends Row {
  state: string
  /** What the state leaves open, or what has gone wrong. */
  remark: string
  /** State that it lost without anyone asking for that. The controller words the message. */
  loss?: { at: number; message: string; wentBackTo?: number }
  /** Why it has no traffic, if a NetworkPolicy that confined it is gone. */
  missingPolicy?: string
  leaseEnd?: number
  /** It has a lease that is not running, as while it is paused. */
  leaseStopped: boolean
  pausesAtExpiry: boolean
  node: string
  address: string
  image: string
  pod: string
  container: string
  labels: string[]
  forkedFrom: string
  fromSnapshot: string
  /** An unclaimed member of a pool. */
  spare: boolean
  /** What a filter looks in. */
  text: string
}

const mishaps = ['PauseFailed', 'MoveFailed', 'RollbackFailed']

export function toSandbox(sandbox: SandboxObject): Sandbox {
  const { name, annotations = {}, labels = {} } = sandbox.metadata
  const { podTemplate } = sandbox.spec
  const { phase = 'Starting', message, expiry, origin, recovery } = sandbox.status ?? {}
  const state = sandbox.metadata.deletionTimestamp ? 'Deleting' : phase
  const mishap = sandbox.status?.conditions?.find((c) => c.status === 'True' && mishaps.includes(c.type))
  const lost = is(sandbox, 'StateLost') ? condition(sandbox, 'StateLost') : undefined
  const row = {
    ...identity(sandbox),
    state,
    remark: message ?? (mishap ? `${mishap.type}: ${mishap.message}` : ''),
    loss: lost && {
      at: Date.parse(lost.lastTransitionTime ?? ''),
      message: lost.message ?? '',
      ...(recovery && { wentBackTo: Date.parse(recovery.time) }),
    },
    missingPolicy: is(sandbox, 'NetworkPolicyMissing')
      ? condition(sandbox, 'NetworkPolicyMissing')?.message
      : undefined,
    leaseEnd: expiry?.time ? Date.parse(expiry.time) : undefined,
    leaseStopped: Boolean(annotations['paddock.dev/lease']) && !expiry?.time,
    pausesAtExpiry: expiry?.action === 'Pause',
    node: sandbox.status?.nodeName ?? '',
    address: sandbox.status?.podIPs?.join(', ') ?? '',
    image: podTemplate.spec.containers.map((container) => container.image).join(', '),
    pod: annotations['agents.x-k8s.io/pod-name'] || name,
    container: podTemplate.spec.containers[0]?.name ?? '',
    labels: Object.entries(labels).map(([key, value]) => `${key}=${value}`),
    forkedFrom: origin?.sandbox ?? '',
    // A fork's own snapshot is gone as soon as the fork is over.
    fromSnapshot: origin?.sandbox ? '' : (origin?.snapshot ?? ''),
    spare: Boolean(labels['agents.x-k8s.io/warm-pool-sandbox']),
  }
  const text = [
    name,
    state,
    lost ? 'lost' : '',
    row.node,
    row.image,
    row.forkedFrom,
    row.fromSnapshot,
    ...row.labels,
  ].join(' ')
  return { ...row, text: text.toLowerCase() }
}

/** Returns the rows that have every word of a filter. */
export function matching<R extends { text: string }>(rows: R[], filter: string): R[] {
  const words = filter.toLowerCase().split(/\s+/)
  return rows.filter((row) => words.every((word) => row.text.includes(word)))
}

type SnapshotObject = KubeObject<
  { sandboxName: string; purpose: string; source?: { nodeName: string } },
  { sizeBytes?: number }
>

export interface Snapshot extends Row {
  state: string
  source: string
  node: string
  bytes?: number
  /** Kept until it is deleted, unlike that of a pause or a fork. */
  named: boolean
}

export function toSnapshot(snapshot: SnapshotObject): Snapshot {
  const outcome = condition(snapshot, 'Ready') ? (is(snapshot, 'Ready') ? 'Ready' : 'Failed') : 'Capturing'
  return {
    ...identity(snapshot),
    state: snapshot.metadata.deletionTimestamp ? 'Deleting' : outcome,
    source: snapshot.spec.sandboxName,
    node: snapshot.spec.source?.nodeName ?? '',
    bytes: snapshot.status?.sizeBytes,
    named: snapshot.spec.purpose === 'Named',
  }
}
