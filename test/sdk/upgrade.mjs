// The E2B half of test/upgrade. "write FILE" runs against the previous release, and notes what it made in FILE.
// "check FILE" runs against today's build, on the same data directory.
import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { Sandbox, Template, Volume, waitForPort } from 'e2b'
import { eventually, newTenant } from './helpers.mjs'
import { count, request, sh, startCounter } from './wire.mjs'

const hour = 3_600_000
const metadata = { owner: 'ada', 'a b': 'é' }
const lookUp = 'getent hosts kubernetes.default.svc.cluster.local. | wc -l'
const idsOf = async (options) => (await Sandbox.list(options).nextItems()).map((s) => s.sandboxId).sort()

async function write() {
  const tenant = newTenant()
  const volume = await Volume.create('My_data', tenant)
  await volume.writeFile('/note', 'from outside')

  const running = await Sandbox.create({ ...tenant, metadata, envs: { KEPT: 'yes' }, timeoutMs: hour })
  await startCounter(running)
  const snapshot = await running.createSnapshot({ name: 'Saved' })

  const asleep = await Sandbox.create({ ...tenant, lifecycle: { onTimeout: 'pause', autoResume: true } })
  await startCounter(asleep)
  await asleep.setTimeout(0)
  await eventually(async () => assert.equal((await asleep.getInfo()).state, 'paused'))

  const offline = await Sandbox.create({
    ...tenant,
    allowInternetAccess: false,
    volumeMounts: { '/data': volume },
    timeoutMs: hour,
  })
  await offline.pause()

  const recipe = Template()
    .fromBaseImage()
    .setEnvs({ WHO: 'you' })
    .setWorkdir('/srv/www')
    .runCmd('echo built >index.html')
    .setStartCmd('exec python3 -m http.server 8000', waitForPort(8000))
  const build = await Template.build(recipe, 'web', { ...tenant, memoryMB: 512 })
  await Template.assignTags('web', ['stable'], tenant)

  return {
    tenant,
    volumeId: volume.volumeId,
    running: await running.getInfo(),
    trafficToken: running.trafficAccessToken,
    asleep: asleep.sandboxId,
    asleepToken: asleep.trafficAccessToken,
    offline: offline.sandboxId,
    snapshot,
    build,
    tags: await Template.getTags('web', tenant),
    log: (await Template.getBuildStatus(build, tenant)).logEntries,
  }
}

async function check(made) {
  const { tenant } = made
  const id = made.running.sandboxId
  const asJSON = (value) => JSON.parse(JSON.stringify(value))
  const countThroughPort = async (sandbox, token) => {
    const headers = { 'E2b-Sandbox-Id': sandbox, 'E2b-Sandbox-Port': '8000', 'E2B-Traffic-Access-Token': token }
    const reply = await request('GET', '/', headers)
    assert.equal(reply.status, 200, reply.body)
    return JSON.parse(reply.body).count
  }
  const checks = {
    async list() {
      assert.deepEqual(await idsOf({ ...tenant, query: { state: ['running'] } }), [id])
      assert.deepEqual(await idsOf({ ...tenant, query: { state: ['paused'] } }), [made.asleep, made.offline].sort())
      assert.deepEqual(await idsOf({ ...tenant, query: { metadata } }), [id])
    },
    async 'running sandbox'() {
      const { endAt, ...info } = asJSON(await Sandbox.getInfo(id, tenant))
      const { endAt: _, ...before } = made.running
      assert.deepEqual(info, before)
      const left = new Date(endAt) - Date.now()
      assert.ok(left > hour / 2 && left <= hour + 1000, `it ends at ${endAt}`)
      assert.equal(await countThroughPort(id, made.trafficToken), 2)
      assert.equal(
        await sh(await Sandbox.connect(id, tenant), 'echo $KEPT $(whoami) $E2B_SANDBOX_ID'),
        `yes user ${id}`,
      )
    },
    async 'auto-paused sandbox'() {
      assert.deepEqual((await Sandbox.getInfo(made.asleep, tenant)).lifecycle, { onTimeout: 'pause', autoResume: true })
      assert.equal(await countThroughPort(made.asleep, made.asleepToken), 2)
      await Sandbox.setTimeout(made.asleep, 0, tenant)
      await eventually(async () => assert.equal((await Sandbox.getInfo(made.asleep, tenant)).state, 'paused'))
    },
    async 'volume and network rules'() {
      assert.deepEqual(await Volume.list(tenant), [{ volumeId: made.volumeId, name: 'My_data' }])
      const offline = await Sandbox.connect(made.offline, tenant)
      assert.deepEqual((await offline.getInfo()).volumeMounts, [{ name: 'My_data', path: '/data' }])
      assert.equal(await sh(offline, 'cat /data/note; printf inside >/data/reply'), 'from outside')
      assert.equal(await (await Volume.connect(made.volumeId, tenant)).readFile('/reply'), 'inside')
      assert.equal(await sh(offline, lookUp), '0')
      assert.equal(await sh(await Sandbox.connect(id, tenant), lookUp), '1')
    },
    async snapshot() {
      assert.deepEqual(await Sandbox.listSnapshots({ ...tenant, name: 'Saved' }).nextItems(), [made.snapshot])
      const copy = await Sandbox.create('Saved', tenant)
      assert.deepEqual([await count(copy), await sh(copy, 'echo $KEPT')], [2, 'yes'])
    },
    async template() {
      assert.deepEqual(asJSON(await Template.getTags('web', tenant)), made.tags)
      const { status, logEntries } = await Template.getBuildStatus(made.build, tenant)
      assert.deepEqual([status, asJSON(logEntries)], ['ready', made.log])
      await Template.build(Template().fromTemplate('web:stable').runCmd('echo again >index.html'), 'child', tenant)
      for (const [name, page] of Object.entries({ web: 'built', 'web:stable': 'built', child: 'again' })) {
        const box = await Sandbox.create(name, tenant)
        assert.equal(await sh(box, 'echo $WHO $PWD $(curl -s localhost:8000)'), `you /srv/www ${page}`)
        await box.kill()
      }
    },
  }
  for (const [name, run] of Object.entries(checks)) {
    await run().catch((error) => {
      console.error(`FAILED: ${name}:`, error)
      process.exitCode = 1
    })
  }
}

const [step, file] = process.argv.slice(2)
if (step === 'write') writeFileSync(file, JSON.stringify(await write()))
else await check(JSON.parse(readFileSync(file, 'utf8')))
process.exit()
