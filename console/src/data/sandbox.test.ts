import assert from 'node:assert/strict'
import { test } from 'node:test'
import { matching, toSandbox } from './sandbox.ts'

/** Conditions are written "Type Status Reason". */
function sandbox(phase: string | undefined, conditions: string[], metadata = {}, status = {}) {
  return toSandbox({
    kind: 'Sandbox',
    metadata: { name: 'dev', uid: '1', resourceVersion: '1', creationTimestamp: '', ...metadata },
    spec: { podTemplate: { spec: { containers: [{ name: 'main', image: 'python' }] } } },
    status: {
      phase,
      ...status,
      conditions: conditions
        .map((text) => text.split(' '))
        .map(([type = '', status = '', reason]) => ({
          type,
          status,
          reason,
          message: 'why',
          lastTransitionTime: '1970-01-01T00:00:01Z',
        })),
    },
  })
}

test('the state is the phase', () => {
  assert.equal(sandbox('Paused', []).state, 'Paused')
  assert.equal(sandbox(undefined, []).state, 'Starting')
  assert.equal(sandbox('Running', [], { deletionTimestamp: 'now' }).state, 'Deleting')
  assert.equal(sandbox('Failed', [], {}, { message: 'no such image' }).remark, 'no such image')
})

test('the lease and the parent come from the status', () => {
  const expiry = { time: '1970-01-01T00:00:02Z', action: 'Pause' }
  const fork = sandbox('Running', [], {}, { expiry, origin: { sandbox: 'a', snapshot: 'a-fork' } })
  assert.deepEqual([fork.leaseEnd, fork.pausesAtExpiry, fork.forkedFrom, fork.fromSnapshot], [2000, true, 'a', ''])
  const copy = sandbox('Paused', [], {}, { expiry: { action: 'Delete' }, origin: { snapshot: 's' } })
  assert.deepEqual([copy.leaseEnd, copy.forkedFrom, copy.fromSnapshot], [undefined, '', 's'])
})

test('the lease of a paused sandbox is stopped, which is not the same as none', () => {
  const leased = { annotations: { 'paddock.dev/lease': '1h' } }
  assert.equal(sandbox('Paused', [], leased, { expiry: { action: 'Delete' } }).leaseStopped, true)
  assert.equal(sandbox('Running', [], leased, { expiry: { time: '1970-01-01T00:00:02Z' } }).leaseStopped, false)
  assert.equal(sandbox('Paused', []).leaseStopped, false)
})

test('a running sandbox tells that it has lost its memory', () => {
  assert.deepEqual(sandbox('Running', ['Ready True', 'StateLost True']).loss, { at: 1000, message: 'why' })
  assert.equal(sandbox('Running', ['Ready True', 'StateLost False']).loss, undefined)
})

test('a running sandbox tells that its network policy is missing', () => {
  assert.equal(sandbox('Running', ['Ready True', 'NetworkPolicyMissing True']).missingPolicy, 'why')
  assert.equal(sandbox('Running', ['Ready True', 'NetworkPolicyMissing False']).missingPolicy, undefined)
})

test('a filter takes every word, literally and in any case', () => {
  const rows = [sandbox('Running', ['Ready True'], { labels: { team: 'ML' } })]
  const found = ['', ' RUNNING  team=ml ', 'pyth', 'dev paused', 'd.v', '('].map(
    (filter) => matching(rows, filter).length,
  )
  assert.deepEqual(found, [1, 1, 1, 0, 0, 0])
})
