import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox } from '@e2b/code-interpreter'

test('a command or cell past the memory limit dies alone, and says so', async (t) => {
  const sandbox = await Sandbox.create()
  t.after(() => sandbox.kill())
  await sandbox.runCode('kept = 42')

  await assert.rejects(sandbox.commands.run('tail /dev/zero'), (error) => {
    assert.equal(error.exitCode, 137)
    assert.match(error.message, /out of memory: .*"tail".* memory limit is \d+ MiB/)
    assert.match(error.stderr, /memory limit is \d+ MiB/)
    return true
  })
  assert.equal((await sandbox.runCode('kept')).text, '42')

  await sandbox.files.write('note', 'work')
  const cell = await sandbox.runCode("[b'x' * 2**20 for _ in range(2**20)]")
  assert.match(cell.error.value, /memory limit is \d+ MiB/)
  assert.equal((await sandbox.runCode("open('/home/user/note').read()")).text, 'work')
})
