// Times the SDK for the benchmark, which writes the name of a trial a line and reads its milliseconds.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from 'e2b'
import './helpers.mjs'

const [plainServer, size] = [process.argv[2], Number(process.argv[3])]
const chunk = randomBytes(1 << 20)
const sandbox = await Sandbox.create({ timeoutMs: 3_600_000 })

function content() {
  let left = size / chunk.length
  return new ReadableStream({ pull: (stream) => (left-- > 0 ? stream.enqueue(chunk) : stream.close()) })
}

async function drain(stream) {
  let read = 0
  for await (const part of stream) read += part.length
  assert.equal(read, size)
}

async function timed(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

const upload = () => sandbox.files.write('large', content(), { requestTimeoutMs: 0 })
const download = async () => drain(await sandbox.files.read('large', { format: 'stream', requestTimeoutMs: 0 }))

async function traffic(streams) {
  for (const transfer of [upload, download]) await Promise.all(Array.from({ length: streams }, transfer))
}

const trials = {
  async create() {
    const start = performance.now()
    let took
    const fresh = await Sandbox.create({ envs: { WORD: 'hello' }, metadata: { from: 'bench' } })
    const { stdout } = await fresh.commands.run('echo $WORD', { onStdout: () => (took ??= performance.now() - start) })
    assert.equal(stdout, 'hello\n')
    assert.match(fresh.sandboxId, /^e2b-base-/, 'it did not come from the pool')
    await fresh.kill()
    return took
  },
  command: () => timed(() => sandbox.commands.run('true')),
  upload: () => timed(upload),
  download: () => timed(download),
  rest: () => timed(() => sleep(2000)),
  traffic: () => timed(() => traffic(1)),
  'tenfold traffic': () => timed(() => traffic(10)),
  'plain upload': () =>
    timed(async () => assert.ok((await fetch(plainServer, { method: 'PUT', body: content(), duplex: 'half' })).ok)),
  'plain download': () => timed(async () => drain((await fetch(plainServer)).body)),
}

for await (const name of createInterface({ input: process.stdin })) console.log(await trials[name]())
await sandbox.kill()
