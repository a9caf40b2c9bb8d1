import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'

// Without these the SDK would call E2B's own service.
for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL']) {
  if (!process.env[name]?.startsWith('http://127.0.0.1:')) throw new Error(`${name} does not point at loopback`)
}

const run = (program, args) => execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe' }).trim()
export const paddock = (...args) => run('paddock', args)
export const kubectl = (...args) => run('kubectl', args)

/** Makes a namespace with a key. The result serves as the SDK's connection options. */
export function newTenant() {
  const namespace = `tenant-${randomBytes(4).toString('hex')}`
  kubectl('create', 'namespace', namespace)
  return { namespace, apiKey: paddock('key', 'create', 'test', '-n', namespace) }
}

/** Lets a tenant's sandboxes have public ports. */
export const allowPublicPorts = ({ namespace }, ...flags) =>
  kubectl('label', 'namespace', namespace, 'paddock.dev/public-ports=true', ...flags)

/** Calls check until it stops throwing, and returns its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
    try {
      return await check()
    } catch (error) {
      if (Date.now() > deadline) throw error
    }
  }
}
