// Starts sandboxes that count in memory, prints a line, and calls each in turn until stdin closes.
// It fails if a call does, or if an answer is not the next number. The tests of maintenance run it.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from 'e2b'
import './helpers.mjs'

const counter = 'cd /tmp; mkfifo next; n=0; exec 3<>next; while read -r reply <&3; do echo $((n += 1)) >"$reply"; done'
const ask = 'cd /tmp; until [ -p next ]; do sleep 0.05; done; mkfifo r$$; echo r$$ >next; read -r n <r$$; echo $n'
const timeouts = { timeoutMs: 120_000, requestTimeoutMs: 120_000 }

async function start() {
  const sandbox = await Sandbox.create({ ...timeouts, timeoutMs: 600_000 })
  await sandbox.commands.run(`(${counter}) >/dev/null 2>&1 </dev/null &`, timeouts)
  return sandbox
}

let calling = true
process.stdin.on('end', () => (calling = false)).resume()

async function keepCalling(sandbox) {
  let count = 0
  for (let last = false; !last; await sleep(1000)) {
    last = !calling
    const { stdout } = await sandbox.commands.run(ask, timeouts)
    assert.equal(Number(stdout), ++count, sandbox.sandboxId)
  }
  return count
}

const sandboxes = await Promise.all(Array.from({ length: Number(process.argv[2]) }, start))
const counts = Promise.all(sandboxes.map(keepCalling))
console.log('counting')
console.error(`${(await counts).reduce((sum, count) => sum + count)} calls, each answered with the next number`)
process.exit()
