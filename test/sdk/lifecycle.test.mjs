import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox } from 'e2b'
import { eventually, kubectl, newTenant, paddock } from './helpers.mjs'
import { count, create, sh, startCounter } from './wire.mjs'

/** Makes a quota of zero, and waits until the API server enforces it. */
async function forbid({ namespace }, resource) {
  kubectl('-n', namespace, 'create', 'quota', 'none', `--hard=${resource}=0`)
  await eventually(() => assert.ok(kubectl('-n', namespace, 'get', 'quota/none', '-o', 'jsonpath={.status.used}')))
}

test('a connect that is refused leaves a time to live', async () => {
  const tenant = newTenant()
  const inTenant = ['-n', tenant.namespace]
  const end = () => kubectl(...inTenant, 'get', 'sandbox/dev', '-o', 'jsonpath={.spec.shutdownTime}')
  paddock(...inTenant, 'create', 'dev', '--ttl', '10m')
  paddock(...inTenant, 'pause', 'dev')
  const before = end()
  assert.ok(before)
  await forbid(tenant, 'pods')
  await assert.rejects(Sandbox.connect('dev', tenant), /quota/)
  assert.equal(end(), before)
  paddock(...inTenant, 'rm', 'dev')
})

test('a pause without memory that fails leaves the processes', async (t) => {
  const tenant = newTenant()
  const sandbox = await create(t, tenant)
  await startCounter(sandbox)
  await forbid(tenant, 'count/sandboxsnapshots.paddock.dev')
  await assert.rejects(sandbox.pause({ mode: 'filesystem' }), /quota/)
  assert.equal(await count(sandbox), 2)

  // Nor does the next pause, which keeps memory, inherit the request.
  kubectl('-n', tenant.namespace, 'delete', 'quota/none')
  await eventually(() => sandbox.pause())
  await sandbox.connect()
  assert.equal(await count(sandbox), 3)
})

test('of racing pauses one succeeds, and none fails', async (t) => {
  const sandbox = await create(t)
  for (let round = 0; round < 3; round++) {
    const results = await Promise.all(Array.from({ length: 6 }, () => sandbox.pause()))
    assert.equal(results.filter(Boolean).length, 1)
    await sandbox.connect()
  }
})

test('a fork that the CLI makes has its own E2B_SANDBOX_ID', async (t) => {
  const source = await create(t)
  const id = paddock('fork', source.sandboxId, '-o', 'name').split('/').pop()
  const fork = await Sandbox.connect(id)
  t.after(() => fork.kill())
  assert.equal(await sh(fork, 'echo $E2B_SANDBOX_ID'), id)
  assert.equal(await sh(source, 'echo $E2B_SANDBOX_ID'), source.sandboxId)
})
