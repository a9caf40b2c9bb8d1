// A real Chromium, and the commands that the tests and the benchmark run beside it.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { chromium } from 'playwright-core'

export async function run(program: string, args: string[], { input = '', env = {} } = {}): Promise<string> {
  const running = promisify(execFile)(program, args, { env: { ...process.env, ...env } })
  if (input) running.child.stdin?.write(input)
  running.child.stdin?.end()
  return (await running).stdout.trim()
}

export async function launch() {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? (await run('sh', ['-c', 'command -v chromium'])) })
}
