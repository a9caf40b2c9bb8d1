import assert from 'node:assert/strict'
import { test } from 'node:test'
import { matching, toSandbox } from './sandbox.ts'

/** Conditions are written "Type Status Reason". */
function sandbox(operatingMode: string, conditions: string[], metadata = {}) {
  return toSandbox({
    kind: 'Sandbox',
    metadata: { name: 'dev', uid: '1', resourceVersion: '1', creationTimestamp: '', ...metadata },
    spec: { operatingMode, podTemplate: { spec: { containers: [{ name: 'main', image: 'python' }] } } },
    status: {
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

const pending = { 'paddock.dev/pending-snapshot': 's' }

test('states', () => {
  for (const [want, row] of Object.entries({
    Starting: sandbox('Running', [], { annotations: pending }),
    Running: sandbox('Running', ['Ready True']),
    Deleting: sandbox('Running', ['Ready True'], { deletionTimestamp: 'now' }),
    Expired: sandbox('Suspended', ['Ready False SandboxExpired', 'Suspended True']),
    Pausing: sandbox('Suspended', ['Ready True'], { annotations: pending }),
    Paused: sandbox('Suspended', ['Suspended True'], { annotations: pending }),
    Suspending: sandbox('Suspended', ['Suspended False']),
    Suspended: sandbox('Suspended', ['Suspended True']),
    Moving: sandbox('Running', ['Ready False'], { annotations: { ...pending, 'paddock.dev/move-to': '*' } }),
    Completed: sandbox('Running', ['Ready False PodSucceeded']),
    Unschedulable: sandbox('Running', ['Stalled True Unschedulable']),
    Failed: sandbox('Running', ['Stalled True ErrImagePull']),
  })) {
    assert.equal(row.state, want)
  }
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
