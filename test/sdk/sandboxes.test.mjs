import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox, SandboxNotFoundError } from 'e2b'
import { eventually, kubectl, newTenant, paddock } from './helpers.mjs'
import { call, count, create, request, sh, startCounter } from './wire.mjs'

const stateOf = async (sandbox) => (await sandbox.getInfo()).state
const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000
const hasCounter = async (sandbox) => (await sh(sandbox, 'pgrep -c python3 || true')) !== '0'

test('a sandbox comes from the pool with its envs and metadata, and is an ordinary Sandbox', async () => {
  kubectl('wait', '--for=condition=Ready', 'sandboxwarmpool/e2b-base', '--timeout=60s')
  const members = kubectl('get', 'sandboxes', '-o', 'name')
  assert.doesNotMatch(paddock('ls'), /e2b-base/)

  const sandbox = await Sandbox.create({ envs: { GREETING: 'a "b"' }, metadata: { owner: 'ada' } })
  const id = sandbox.sandboxId
  assert.ok(members.includes(id))
  assert.equal(await sh(sandbox, 'echo $GREETING $(whoami) $PWD $E2B_SANDBOX_ID'), `a "b" user /home/user ${id}`)
  assert.equal(await sh(sandbox, 'sudo whoami'), 'root')
  assert.ok(paddock('ls').includes(id))
  assert.doesNotMatch(kubectl('get', 'sandbox', id, '-o', 'yaml'), /GREETING/)
  const { state, templateId, metadata, cpuCount, memoryMB } = await sandbox.getInfo()
  assert.deepEqual([state, templateId, metadata, cpuCount, memoryMB], ['running', 'base', { owner: 'ada' }, 2, 2048])
  const [use] = await sandbox.getMetrics()
  assert.ok(use.memUsed > 0 && use.memUsed < use.memTotal && use.diskUsed < use.diskTotal, JSON.stringify(use))
  assert.deepEqual(await sandbox.getMetrics({ end: new Date(1000) }), [])

  assert.equal(await sandbox.kill(), true)
  assert.equal(await sandbox.kill(), false)
  assert.equal(await sandbox.isRunning(), false)
  await assert.rejects(sandbox.commands.run('true'), { name: 'SandboxNotRunningError' })
  await assert.rejects(Sandbox.connect(id), SandboxNotFoundError)
})

test('connect only extends a timeout, and setTimeout may end a sandbox', async (t) => {
  const sandbox = await create(t, { timeoutMs: 600_000 })
  await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 60_000 })
  assert.ok((await secondsLeft(sandbox)) > 300)
  await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 3_600_000 })
  assert.ok((await secondsLeft(sandbox)) > 3000)
  await sandbox.setTimeout(1000)
  await eventually(() => assert.rejects(sandbox.getInfo(), SandboxNotFoundError))
})

test('lists filter and page', async (t) => {
  const tenant = newTenant()
  const odd = { 'a b&c=%': 'é +/%41&' }
  const made = []
  for (const metadata of [odd, { ...odd, n: '1' }, { n: '2' }]) made.push(await create(t, { ...tenant, metadata }))
  const [a, b, c] = made.map((sandbox) => sandbox.sandboxId)
  await made[1].pause()
  const pages = async (options) => {
    const all = []
    for (const list = Sandbox.list({ ...tenant, ...options }); list.hasNext; )
      all.push((await list.nextItems()).map((s) => s.sandboxId))
    return all
  }
  assert.deepEqual(await pages({ limit: 2 }), [[c, b], [a]])
  assert.deepEqual(await pages({ limit: 3, order: 'asc' }), [[a, b, c]])
  assert.deepEqual(await pages({ query: { metadata: odd } }), [[b, a]])
  assert.deepEqual(await pages({ query: { metadata: odd, state: ['running'] } }), [[a]])
  assert.deepEqual(await pages({ query: { state: ['paused', 'running'], template: 'base' } }), [[c, b, a]])
  assert.deepEqual(await pages({ query: { template: 'other' } }), [[]])
  assert.deepEqual(await pages({ query: { startedAfter: (await made[2].getInfo()).startedAt } }), [[c]])
})

test('a pause keeps memory and tokens, and stops the clock', async (t) => {
  const sandbox = await create(t)
  await startCounter(sandbox)
  assert.equal(await sandbox.pause(), true)
  assert.equal(await sandbox.pause(), false)
  assert.equal(await sandbox.isRunning(), false)
  await eventually(() =>
    assert.equal(kubectl('get', 'sandbox', sandbox.sandboxId, '-o', 'jsonpath={.spec.shutdownTime}'), ''),
  )
  await sandbox.connect({ timeoutMs: 3_600_000 })
  assert.equal(await count(sandbox), 2)
  assert.ok((await secondsLeft(sandbox)) > 3000)
})

for (const [name, options, cycle] of [
  ['a pause', {}, (s) => s.pause({ mode: 'filesystem' }).then(() => s.connect())],
  ['a resume', {}, (s) => s.pause().then(() => s.connect({ onResume: 'reboot' }))],
  [
    'a pause at expiry',
    { lifecycle: { onTimeout: { action: 'pause', mode: 'filesystem' } } },
    async (s) => {
      await s.setTimeout(0)
      await eventually(async () => assert.equal(await stateOf(s), 'paused'))
      await s.connect()
    },
  ],
]) {
  test(`${name} without memory keeps files and envs, and no process`, async (t) => {
    const sandbox = await create(t, { ...options, envs: { KEPT: 'yes' } })
    await startCounter(sandbox)
    const bootID = () => sh(sandbox, 'cat /proc/sys/kernel/random/boot_id')
    const before = await bootID()
    await cycle(sandbox)
    assert.equal(await hasCounter(sandbox), false)
    assert.notEqual(await bootID(), before)
    assert.equal(await sh(sandbox, 'echo $KEPT *.py'), 'yes counter.py')
  })
}

test('a sandbox pauses at expiry and wakes on traffic', async (t) => {
  const sandbox = await create(t, { lifecycle: { onTimeout: 'pause', autoResume: true } })
  await startCounter(sandbox)
  for (const want of [2, 3]) {
    await sandbox.setTimeout(0)
    await eventually(async () => assert.equal(await stateOf(sandbox), 'paused'))
    assert.equal(await count(sandbox), want)
  }
  assert.deepEqual((await sandbox.getInfo()).lifecycle, { onTimeout: 'pause', autoResume: true })
})

test('forks and snapshots copy memory', async (t) => {
  const source = await create(t, { envs: { A: 'old', B: 'old' }, metadata: { k: 'v' } })
  await startCounter(source)
  const forks = await source.fork({ count: 2, timeoutMs: 60_000 })
  assert.equal(forks.length, 2)
  for (const fork of forks) {
    assert.equal(await count(fork), 2)
    assert.equal(await sh(fork, 'echo $E2B_SANDBOX_ID'), fork.sandboxId)
    assert.deepEqual((await fork.getInfo()).metadata, { k: 'v' })
    assert.notEqual(fork.trafficAccessToken, source.trafficAccessToken)
    await fork.kill()
  }

  const whole = await source.createSnapshot({ name: 'Saved' })
  const files = await source.createSnapshot({ mode: 'filesystem' })
  assert.deepEqual(await Sandbox.listSnapshots({ sandboxId: source.sandboxId }).nextItems(), [files, whole])
  assert.deepEqual(await Sandbox.listSnapshots({ name: 'Saved' }).nextItems(), [whole])
  for (const template of [whole.snapshotId, whole.names[0], 'Saved']) {
    const copy = await create(t, { template, envs: { B: 'new' } })
    assert.equal(await count(copy), 2)
    assert.equal(await sh(copy, 'echo $A $B $(whoami)'), 'old new user')
  }
  const fresh = await create(t, { template: files.snapshotId })
  assert.deepEqual([await hasCounter(fresh), await fresh.files.exists('counter.py')], [false, true])
  assert.equal(await count(source), 2)
  assert.equal(await Sandbox.deleteSnapshot(whole.names[0]), true)
  assert.equal(await Sandbox.deleteSnapshot(whole.snapshotId), false)
})

test('a sandbox that has lost its session runs nothing without it', async (t) => {
  const sandbox = await create(t, { envs: { A: '1' } })
  kubectl('delete', 'pod', sandbox.sandboxId)
  await eventually(() => assert.rejects(sandbox.commands.run('true'), /lost its memory/))
  await assert.rejects(sandbox.files.write('a', ''), /lost its memory/)
  assert.equal(await sandbox.isRunning(), false)
})

test('an Idempotency-Key makes one sandbox', async (t) => {
  const idempotencyKey = crypto.randomUUID()
  const all = await Promise.all([1, 2, 3].map(() => create(t, { idempotencyKey, envs: { A: '1' } })))
  assert.equal(new Set(all.map((sandbox) => sandbox.sandboxId)).size, 1)
  await assert.rejects(Sandbox.create({ idempotencyKey }), /409.*different request/)
})

test('the routes of older SDKs work', async () => {
  const { sandboxID } = JSON.parse(
    (await call('POST', '/sandboxes', { templateID: 'base', secure: true, mcp: null })).body,
  )
  assert.ok((await call('GET', '/sandboxes')).body.includes(sandboxID))
  for (const [verb, status] of Object.entries({ connect: 200, pause: 204, resume: 201 })) {
    assert.equal((await call('POST', `/sandboxes/${sandboxID}/${verb}`, {})).status, status)
  }
  await Sandbox.kill(sandboxID)
})

test('what is unsupported or wrong is refused', async () => {
  for (const [body, status, cause] of [
    [{ mcp: {} }, 501, /mcp/],
    [{ iam: { tokens: {} } }, 501, /iam/],
    [{ network: { egressProxy: { address: 'proxy.test:1080' } } }, 501, /egressProxy/],
    [{ network: { httpsPorts: [443] } }, 501, /httpsPorts/],
    [{ network: { allowOut: ['example.test'] } }, 400, /domain/],
    [{ network: { allowOut: ['10.0.0.0/8'] } }, 400, /public/],
    [{ secure: false }, 400, /secure/],
    [{ gpu: 1 }, 400, /gpu/],
    [{ timeout: -1 }, 400, /timeout/],
    [{ envVars: { 'A=B': '' } }, 400, /A=B/],
    [{ metadata: { k: 'x'.repeat(70_000) } }, 400, /metadata/],
    [{ templateID: 'missing' }, 404, /missing/],
    [{ volumeMounts: [{ name: 'missing', path: '/data' }] }, 404, /missing/],
  ]) {
    const reply = await call('POST', '/v2/sandboxes', body)
    assert.deepEqual([reply.status, JSON.parse(reply.body).code], [status, status], reply.body)
    assert.match(reply.body, cause)
  }
  const huge = { 'X-API-Key': process.env.E2B_API_KEY, 'Content-Length': 1 << 30, Connection: 'close' }
  assert.equal((await request('POST', '/v2/sandboxes', huge)).status, 413)
  assert.equal((await call('GET', '/secrets')).status, 501)
})
