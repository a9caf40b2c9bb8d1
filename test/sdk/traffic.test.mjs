import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, test } from 'node:test'
import { Sandbox } from 'e2b'
import { allowPublicPorts, eventually, newTenant } from './helpers.mjs'
import { create, request, sh, startCounter } from './wire.mjs'

const sandbox = await Sandbox.create()
after(() => sandbox.kill())
const to = (port, { sandboxId } = sandbox) => ({ 'E2b-Sandbox-Id': sandboxId, 'E2b-Sandbox-Port': port })

test('commands take input, fail, and are listed and killed', async () => {
  await assert.rejects(sandbox.commands.run('echo no >&2; exit 3'), { exitCode: 3, stderr: 'no\n' })
  assert.equal((await sandbox.commands.run('whoami', { user: 'root' })).stdout, 'root\n')
  const cat = await sandbox.commands.run('cat', { background: true, stdin: true })
  await sandbox.commands.sendStdin(cat.pid, 'typed')
  await sandbox.commands.closeStdin(cat.pid)
  assert.equal((await cat.wait()).stdout, 'typed')

  const sleeper = await sandbox.commands.run('sleep 1000', { background: true })
  assert.ok((await sandbox.commands.list()).some(({ pid }) => pid === sleeper.pid))
  assert.equal(await sleeper.kill(), true)
  await assert.rejects(sleeper.wait(), { exitCode: -1 })
})

test('a terminal is resized and typed into', async () => {
  let screen = ''
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData: (data) => (screen += Buffer.from(data)) })
  await sandbox.pty.resize(terminal.pid, { cols: 99, rows: 33 })
  await sandbox.pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
  await terminal.wait()
  assert.match(screen, /33 99/)
})

test('files are written, watched, moved and streamed', async () => {
  const { files } = sandbox
  assert.equal(await files.makeDir('work'), true)
  const events = []
  const watch = await files.watchDir('work', (event) => events.push(event.name))
  await files.write([
    { path: 'work/a é.txt', data: 'a' },
    { path: '/home/user/work/deep/b', data: 'b' },
  ])
  await eventually(() => assert.ok(events.includes('a é.txt')))
  await watch.stop()
  await files.rename('work/deep/b', 'work/b')
  await files.remove('work/deep')
  assert.deepEqual(
    (await files.list('work')).map(({ name, owner }) => `${owner} ${name}`),
    ['user a é.txt', 'user b'],
  )
  await assert.rejects(files.read('missing'), { name: 'FileNotFoundError' })

  const data = randomBytes(8 << 20)
  await files.write('large', new Blob([data]).stream())
  assert.ok(data.equals(Buffer.from(await new Response(await files.read('large', { format: 'stream' })).arrayBuffer())))
})

test('a signed URL opens one path for one operation, until it expires', async () => {
  const body = new FormData()
  body.append('file', new Blob(['signed']))
  const path = '/tmp/a b+c'
  assert.equal((await fetch(await sandbox.uploadUrl(path), { method: 'POST', body })).status, 200)
  const url = await sandbox.downloadUrl(path, { useSignatureExpiration: 600 })
  assert.equal(await (await fetch(url)).text(), 'signed')
  for (const refused of [
    fetch(url, { method: 'POST', body }),
    fetch(url.replace('tmp', 'etc')),
    fetch(`${url}&username=root`),
    fetch(await sandbox.downloadUrl(path, { useSignatureExpiration: -10 })),
  ]) {
    assert.equal((await refused).status, 401)
  }
})

test('a port needs the traffic token, by header or by host name, and never sees it', async () => {
  await startCounter(sandbox)
  const token = { 'E2B-Traffic-Access-Token': sandbox.trafficAccessToken }
  assert.match(sandbox.getHost(8000), /^8000-[\w-]+\.localhost:\d+$/)
  for (const route of [to(8000), { Host: sandbox.getHost(8000) }]) {
    assert.equal((await request('GET', '/healthz', route)).status, 403)
    const reply = await request('GET', '/healthz', { ...route, ...token })
    assert.match(reply.body, /"count"/)
    assert.ok(!reply.body.includes(sandbox.trafficAccessToken))
  }
  assert.equal((await request('GET', '/', { ...to(8001), ...token })).status, 502)
  assert.equal((await request('GET', '/health', { ...to(49983), ...token })).status, 401)
})

test('a public sandbox opens its ports and nothing else, and so do its forks', async (t) => {
  const tenant = newTenant()
  allowPublicPorts(tenant)
  const network = { allowPublicTraffic: true, maskRequestHost: `localhost:\${PORT}` }
  const open = await create(t, { ...tenant, network })
  await startCounter(open)
  const [fork] = await open.fork()
  t.after(() => fork.kill())
  for (const each of [open, fork]) {
    assert.equal(
      JSON.parse((await request('GET', '/', { Host: each.getHost(8000) })).body).headers.host,
      'localhost:8000',
    )
  }
  assert.equal((await request('GET', '/files?path=/etc/passwd', to(49983, open))).status, 401)
  assert.equal((await request('POST', '/process.Process/List', to(49983, open))).status, 401)
  assert.equal((await request('POST', '/execute', to(49999, open))).status, 401)
  assert.equal((await request('GET', '/health', to(49984, open))).status, 401)
})

test("a token opens only envd's routes of the agent", async () => {
  const token = { 'X-Access-Token': sandbox.envdAccessToken, 'Content-Type': 'application/json' }
  for (const [port, path] of [
    [49983, '/paddock.agent.v1.Container/SetSession'],
    [49983, '/process.Process/../paddock.agent.v1.Container/SetSession'],
    [49983, '/runtime/execute'],
    [49999, '/contexts/%2e%2e/%2e%2e/runtime/execute'],
    [49984, '/process.Process/List'],
  ]) {
    assert.match((await request('POST', path, { ...to(port), ...token }, '{}')).body, /has no route/)
  }
  assert.equal(await sh(sandbox, 'whoami'), 'user')
})

test('browsers may call both planes', async () => {
  const origin = { Origin: 'http://app.localhost' }
  for (const [path, headers] of [
    ['/v2/sandboxes', 'x-api-key'],
    ['/process.Process/Start', 'e2b-sandbox-id,e2b-sandbox-port,x-access-token'],
  ]) {
    const asked = { ...origin, 'Access-Control-Request-Method': 'POST', 'Access-Control-Request-Headers': headers }
    assert.equal((await request('OPTIONS', path, asked)).headers['access-control-allow-headers'], headers)
  }
  const list = await request('GET', '/v2/sandboxes', { ...origin, 'X-API-Key': process.env.E2B_API_KEY })
  assert.match(list.headers['access-control-expose-headers'], /X-Next-Token/)
})
