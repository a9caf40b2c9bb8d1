// Starts sandboxes that count in memory, prints a line, and calls each in turn until stdin closes.
// It fails if a counter is not continuous, or if a call is lost. The tests of maintenance run it.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { CommandExitError, Sandbox } from 'e2b'
import './helpers.mjs'

const counter = 'cd /tmp; mkfifo next; n=0; exec 3<>next; while read -r reply <&3; do echo $((n += 1)) >"$reply"; done'
const ask = 'cd /tmp; until [ -p next ]; do sleep 0.05; done; mkfifo r$$; echo r$$ >next; read -r n <r$$; echo $n'
const timeouts = { timeoutMs: 120_000, requestTimeoutMs: 120_000 }

async function start() {
  const sandbox = await Sandbox.create({ ...timeouts, timeoutMs: 600_000 })
  await sandbox.commands.run(`(${counter}) >/dev/null 2>&1 </dev/null &`, timeouts)
  return sandbox
}

/** How long a move waits for a call that is under way. */
const graceMs = 2000
const durations = []
let brokenOff = 0
let calling = true
process.stdin.on('end', () => (calling = false)).resume()

async function keepCalling(sandbox) {
  let count = 0
  let asked = 0
  // Every call must begin. Only one that then outlasts the grace may break off, and may yet take a number.
  const call = async () => {
    asked++
    const began = Date.now()
    const command = await sandbox.commands.run(ask, { ...timeouts, background: true })
    return command.wait().catch((error) => {
      if (error instanceof CommandExitError || Date.now() - began < graceMs) throw error
      brokenOff++
      return call()
    })
  }
  for (let last = false; !last; await sleep(1000)) {
    last = !calling
    const began = Date.now()
    const { stdout } = await call()
    durations.push(Date.now() - began)
    assert.ok(count < Number(stdout) && Number(stdout) <= asked, `${sandbox.sandboxId} said ${stdout} after ${count}`)
    count = Number(stdout)
  }
}

const sandboxes = await Promise.all(Array.from({ length: Number(process.argv[2]) }, start))
const callers = Promise.all(sandboxes.map(keepCalling))
console.log('counting')
await callers
durations.sort((a, b) => a - b)
console.error(
  `${durations.length} calls, ${brokenOff} broken off: median ${durations[durations.length >> 1]} ms, slowest ${durations.at(-1)} ms`,
)
process.exit()
