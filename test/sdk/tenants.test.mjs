import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { test } from 'node:test'
import { AuthenticationError, Sandbox, SandboxNotFoundError, Volume } from 'e2b'
import { allowPublicPorts, eventually, kubectl, newTenant, paddock } from './helpers.mjs'
import { create, request, sh, startCounter } from './wire.mjs'

const [ada, bob] = [newTenant(), newTenant()]
const get = ({ namespace }, ...what) => JSON.parse(kubectl('get', '-n', namespace, ...what, '-o', 'json'))

/** Makes a copy of one of Ada's objects in Bob's namespace, with its name, labels and annotations. */
function copyToBob(...what) {
  const { apiVersion, kind, metadata, spec } = get(ada, ...what)
  const { name, labels, annotations } = metadata
  const input = JSON.stringify({ apiVersion, kind, metadata: { name, labels, annotations }, spec })
  execFileSync('kubectl', ['apply', '-n', bob.namespace, '-f', '-'], { input })
}

test("a tenant cannot see, reach or restore another's sandboxes", async (t) => {
  const sandbox = await create(t, ada)
  const id = sandbox.sandboxId
  const { snapshotId, names } = await sandbox.createSnapshot({ name: 'private' })
  assert.deepEqual(await Sandbox.list(bob).nextItems(), [])
  assert.deepEqual(await Sandbox.listSnapshots(bob).nextItems(), [])
  for (const verb of ['getInfo', 'connect', 'pause', 'fork', 'createSnapshot', 'getMetrics']) {
    await assert.rejects(Sandbox[verb](id, bob), SandboxNotFoundError, verb)
  }
  assert.deepEqual([await Sandbox.kill(id, bob), await Sandbox.deleteSnapshot(snapshotId, bob)], [false, false])
  for (const template of [snapshotId, names[0]]) await assert.rejects(Sandbox.create(template, bob), /not found/)
  assert.equal(await sandbox.isRunning(), true)
})

test('a namesake neither takes nor blocks traffic', async (t) => {
  for (const tenant of [ada, bob]) allowPublicPorts(tenant)
  t.after(() => kubectl('label', 'namespace', ada.namespace, bob.namespace, 'paddock.dev/public-ports-'))
  const real = await create(t, { ...ada, network: { allowPublicTraffic: true } })
  copyToBob('sandbox', real.sandboxId)
  kubectl('annotate', 'sandbox', real.sandboxId, '-n', bob.namespace, 'paddock.dev/e2b-started-')
  const namesake = await Sandbox.connect(real.sandboxId, bob)
  t.after(() => namesake.kill())
  await startCounter(real)
  await namesake.files.write('/tmp/who', 'bob')
  await real.files.write('/tmp/who', 'ada')
  assert.equal(await (await fetch(await real.downloadUrl('/tmp/who'))).text(), 'ada')
  assert.equal(await namesake.files.read('/tmp/who'), 'bob')
  const visit = () => request('GET', '/', { Host: real.getHost(8000) })
  assert.equal((await visit()).status, 200)
  await real.kill()
  assert.equal(await real.isRunning(), false)
  assert.equal((await visit()).status, 403)
})

test('a key is stored hashed, belongs to one namespace, and can be revoked', async () => {
  const apiKey = paddock('key', 'create', 'spare', '-n', ada.namespace)
  assert.match(apiKey, /^e2b_[0-9a-f]+$/)
  assert.match(paddock('key', 'ls', '-n', ada.namespace), /spare/)
  assert.ok(!JSON.stringify(get(ada, 'apikeys')).includes(apiKey.slice(4, 20)))
  await Sandbox.list({ apiKey }).nextItems()
  copyToBob('apikey', 'spare')
  paddock('key', 'rm', 'spare', '-n', ada.namespace)
  await eventually(() => assert.rejects(Sandbox.list({ apiKey }).nextItems(), AuthenticationError))
  await assert.rejects(Sandbox.create({ apiKey: 'e2b_00' }), AuthenticationError)
})

test('a ResourceQuota holds', async (t) => {
  const tenant = newTenant()
  kubectl('create', 'quota', 'small', '-n', tenant.namespace, '--hard=limits.memory=3Gi')
  await eventually(() => assert.ok(get(tenant, 'quota', 'small').status.used))
  const only = await create(t, tenant)
  await assert.rejects(Sandbox.create(tenant), /403.*exceeded quota/)
  await assert.rejects(only.fork(), /403.*exceeded quota/)
  assert.equal((await Sandbox.list(tenant).nextItems()).length, 1)
})

test('network rules hold from the start, go with forks, and can change', async (t) => {
  // The cluster's DNS is the one thing outside that a test can reach.
  const resolves = async (sandbox) =>
    (await sh(sandbox, 'getent hosts kubernetes.default.svc.cluster.local. | wc -l')) === '1'
  const closed = await create(t, { ...ada, allowInternetAccess: false })
  assert.equal(await resolves(closed), false)
  const [fork] = await closed.fork({ timeoutMs: 300_000 })
  t.after(() => fork.kill())
  await closed.updateNetwork({ denyOut: ['203.0.113.0/24'] })
  assert.deepEqual([await resolves(closed), await resolves(fork)], [true, false])
  assert.deepEqual((await closed.getInfo()).network.denyOut, ['203.0.113.0/24'])
  assert.equal((await fork.getInfo()).allowInternetAccess, false)

  const open = await create(t, ada)
  assert.equal(await resolves(open), true)
  await startCounter(open)
  await assert.rejects(sh(closed, `curl ${get(ada, 'sandbox', open.sandboxId).status.podIPs[0]}:8000`), { exitCode: 7 })
  await open.updateNetwork({ denyOut: ({ allTraffic }) => [allTraffic] })
  assert.equal(await resolves(open), false)
})

test('rules cannot open what a template has shut', async (t) => {
  const tenant = newTenant()
  const sandbox = await create(t, tenant)
  const shut = JSON.stringify({ spec: { networkPolicy: { egress: [] } } })
  kubectl('patch', 'sandboxtemplate', 'e2b-base', '-n', tenant.namespace, '--type=merge', '-p', shut)
  await eventually(() => assert.rejects(sandbox.updateNetwork({}), /409.*SandboxTemplate/))
  await assert.rejects(Sandbox.create({ ...tenant, network: { denyOut: ['203.0.113.1'] } }), /409.*SandboxTemplate/)
})

test('a volume outlasts its sandboxes, and its content is served', async (t) => {
  const volume = await Volume.create('My_data', ada)
  const other = await Volume.create('My_data', bob)
  assert.deepEqual(await Volume.list(ada), [{ volumeId: volume.volumeId, name: 'My_data' }])
  await assert.rejects(volume.writeFile('/a/b.txt', 'x'), { name: 'VolumePathNotFoundError' })
  const { path, size, mode } = await volume.writeFile('/a/b.txt', 'from outside', { force: true, mode: 0o600 })
  assert.deepEqual([path, size, mode], ['/a/b.txt', 12, 0o600])
  assert.deepEqual(await other.list('/'), [])
  await assert.rejects(volume.list('/', { token: 'wrong' }), AuthenticationError)

  const sandbox = await create(t, { ...ada, volumeMounts: { '/data': volume } })
  assert.deepEqual((await sandbox.getInfo()).volumeMounts, [{ name: 'My_data', path: '/data' }])
  assert.equal(
    await sh(sandbox, 'cat /data/a/b.txt; printf inside >/data/a/c; ln -s /etc/passwd /data/link'),
    'from outside',
  )
  await sandbox.pause()
  await assert.rejects(Volume.destroy(volume.volumeId, ada), /409.*mounts/)
  await sandbox.connect()
  assert.equal(await sh(sandbox, 'cat /data/a/c'), 'inside')
  await sandbox.kill()

  assert.equal(await volume.readFile('/a/c'), 'inside')
  await assert.rejects(volume.readFile('/link'), { name: 'VolumePathNotFoundError' })
  assert.equal((await volume.updateMetadata('/a/c', { uid: 7 })).uid, 7)
  await volume.makeDir('/d')
  await volume.remove('/a/b.txt')
  assert.deepEqual(
    (await volume.list('/', { depth: 2 })).map((entry) => entry.path),
    ['/a', '/a/c', '/d', '/link'],
  )
  assert.deepEqual(
    [await Volume.destroy(volume.volumeId, ada), await Volume.destroy(volume.volumeId, ada)],
    [true, false],
  )
})
