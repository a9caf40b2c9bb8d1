import assert from 'node:assert/strict'
import http from 'node:http'
import { test } from 'node:test'
import { TimeoutError, Volume } from 'e2b'
import { eventually } from './helpers.mjs'
import { create, sh } from './wire.mjs'

const sleepers = (sandbox, seconds) => sh(sandbox, `pgrep -fxc 'sleep ${seconds}' || true`)
const awaitSleepers = (sandbox, seconds, want) =>
  eventually(async () => assert.equal(await sleepers(sandbox, seconds), String(want)))

test('kill and timeoutMs end work in other groups and sessions, and spare a daemon', async (t) => {
  const sandbox = await create(t)
  const command = 'setsid --fork sleep 1000; sudo setsid --wait sleep 2000 & timeout 900 sleep 2000; true'
  const killed = await sandbox.commands.run(command, { background: true, timeoutMs: 0 })
  await awaitSleepers(sandbox, 2000, 2)
  assert.equal(await killed.kill(), true)
  assert.equal(await sleepers(sandbox, 2000), '0')

  await assert.rejects(sandbox.commands.run(command, { timeoutMs: 3000 }), TimeoutError)
  await awaitSleepers(sandbox, 2000, 0)
  assert.equal(await sleepers(sandbox, 1000), '2')
})

test('files.write replaces a file in every encoding, which a watch sees as one write', async (t) => {
  const sandbox = await create(t)
  await sh(sandbox, 'mkdir work; echo old >work/f; chmod 750 work/f')
  const events = []
  const watch = await sandbox.files.watchDir('work', ({ type, name }) => events.push(`${type} ${name}`))
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    await sandbox.files.write('work/f', JSON.stringify(options), options)
    assert.equal(await sh(sandbox, 'stat -c "%U %a" work/f; cat work/f'), `user 750\n${JSON.stringify(options)}`)
  }
  await sh(sandbox, 'mkdir work/end')
  await eventually(() => assert.deepEqual(events, ['write f', 'write f', 'write f', 'create end']))
  await watch.stop()
})

test('an upload that is cut off leaves the old file and nothing else, also in a volume', async (t) => {
  const volume = await Volume.create('cut')
  const sandbox = await create(t, { volumeMounts: { '/data': volume } })
  t.after(() => Volume.destroy(volume.volumeId))
  await volume.writeFile('/f', 'precious')
  const { hostname, port } = new URL(process.env.E2B_API_URL)
  const toSandbox = new URL(await sandbox.uploadUrl('/data/f'))
  for (const [method, path, headers] of [
    [
      'POST',
      toSandbox.pathname + toSandbox.search,
      { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '49983' },
    ],
    ['PUT', `/volumecontent/${volume.volumeId}/file?path=/f&force=true`, { Authorization: `Bearer ${volume.token}` }],
  ]) {
    const upload = http.request({ hostname, port, method, path, headers }).on('error', () => {})
    upload.setHeader('Content-Type', 'application/octet-stream').write(Buffer.alloc(2 << 20))
    await eventually(() => sh(sandbox, 'test -s /data/.*upload-*'))
    upload.destroy()
    await eventually(async () => assert.equal(await sh(sandbox, 'ls -A /data; cat /data/f'), 'f\nprecious'))
  }
})
