import assert from 'node:assert/strict'
import { test } from 'node:test'
import { TimeoutError } from 'e2b'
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
