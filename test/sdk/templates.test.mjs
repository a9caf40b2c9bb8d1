import assert from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { tmpdir } from 'node:os'
import { after, test } from 'node:test'
import { BuildError, Sandbox, Template, waitForPort, waitForURL } from 'e2b'
import { eventually, kubectl, newTenant, paddock } from './helpers.mjs'
import { serveImage } from './registry.mjs'

const [tenant, stranger] = [newTenant(), newTenant()]

const context = mkdtempSync(`${tmpdir()}/context-`)
after(() => rmSync(context, { recursive: true }))
const large = randomBytes(8 << 20)
mkdirSync(`${context}/site/deep`, { recursive: true })
writeFileSync(`${context}/site/index.html`, 'first')
writeFileSync(`${context}/site/deep/large`, large)
symlinkSync('index.html', `${context}/site/soft.html`)
writeFileSync(`${context}/greet.sh`, '#!/bin/sh\necho "hi $WHO"\n')
const template = () => Template({ fileContextPath: context })

async function start(t, name) {
  const box = await Sandbox.create(name, tenant)
  t.after(() => box.kill())
  return box
}
const output = async (box, command) => (await box.commands.run(command)).stdout.trim()
const objects = (kinds) => kubectl('get', kinds, '-n', tenant.namespace, '-o', 'name').split('\n')
const partsOf = (id) =>
  objects('sandboxes,sandboxsnapshots,secrets').filter((name) => name.includes(id) || name.includes('e2b-uploads'))
const call = (method, path, body, { apiKey } = tenant) =>
  fetch(process.env.E2B_API_URL + path, {
    method,
    headers: { 'X-API-Key': apiKey },
    body: body && JSON.stringify(body),
  })

let web
test('a build runs every kind of step, and its server is up from the start', async (t) => {
  const logs = []
  const recipe = template()
    .fromBaseImage()
    .setEnvs({ WHO: 'you', PATH: '/opt/tools:$PATH', TEXT: '$(id) \\$WHO' })
    .copy('greet.sh', '/opt/tools/greet', { mode: 0o755, user: 'root' })
    .copy('site/*.html', 'pages', { gzip: false })
    .setWorkdir('/srv')
    .setWorkdir('www')
    .copy('site', '.')
    .runCmd('greet; seq 3 >&2; whoami >builder')
    .runCmd('whoami >admin', { user: 'root' })
    .setStartCmd('echo $$ >pid; exec python3 -m http.server 8000', waitForPort(8000))
  web = await Template.build(recipe, 'web', {
    ...tenant,
    cpuCount: 1,
    memoryMB: 512,
    onBuildLogs: (entry) => logs.push(entry.message),
  })
  assert.deepEqual(logs.filter((line) => /^(hi you|\d)$/.test(line)).sort(), ['1', '2', '3', 'hi you'])
  const all = (await Template.getBuildStatus(web, tenant)).logEntries
  assert.deepEqual((await Template.getBuildStatus(web, { ...tenant, logsOffset: 3 })).logEntries, all.slice(3))

  const box = await start(t, 'web')
  assert.equal(await output(box, 'curl -s localhost:8000/soft.html'), 'first')
  assert.equal(
    await output(box, 'echo $(whoami; pwd; greet; cat builder admin) "$TEXT"'),
    'user /srv/www hi you user root $(id) $WHO',
  )
  assert.equal(
    await output(box, 'echo $(stat -c %U:%a /opt/tools/greet index.html) $(ls ~/pages)'),
    'root:755 user:644 index.html soft.html',
  )
  assert.equal(await output(box, 'sha256sum <deep/large'), `${createHash('sha256').update(large).digest('hex')}  -`)
  const { cpuCount, memoryMB } = await box.getInfo()
  assert.deepEqual([cpuCount, memoryMB], [1, 512])
  await eventually(() =>
    assert.deepEqual(partsOf(web.buildId), [`sandboxsnapshot.paddock.dev/e2b-build-${web.buildId}`]),
  )
})

test('a build from a template inherits its files and settings, and starts its server again', async (t) => {
  const recipe = template()
    .fromTemplate('web')
    .runCmd('cp pid old-pid; printf second >index.html')
    .setReadyCmd(waitForURL('http://localhost:8000'))
  await Template.build(recipe, 'web_child:v1', { ...tenant, memoryMB: 768 })
  const box = await start(t, 'web_child:v1')
  assert.equal(
    await output(box, 'curl -s localhost:8000; greet; cmp -s pid old-pid || echo restarted'),
    'secondhi you\nrestarted',
  )
  const { cpuCount, memoryMB } = await box.getInfo()
  assert.deepEqual([cpuCount, memoryMB], [1, 768])
  await assert.rejects(Sandbox.create('web_child', tenant), /not found/)
})

test('a private image is pulled with its credentials, and gets user "user"', async (t) => {
  const credentials = { username: 'builder', password: 'open sesame' }
  const { image, close } = await serveImage(credentials, { User: '65534', Env: ['PATH=/opt/image:/bin'] })
  t.after(close)
  const built = await Template.build(
    template().fromImage(image, credentials).copy('greet.sh', 'bin/').setUser('app'),
    'tiny',
    tenant,
  )
  const box = await start(t, 'tiny')
  assert.equal(
    await output(box, 'echo $(id -un) $PWD $PATH /home/user/bin/*'),
    'app /home/app /opt/image:/bin /home/user/bin/greet.sh',
  )
  assert.equal((await box.commands.run('id -u', { user: 'user' })).stdout, '1000\n')
  await assert.rejects(
    Template.build(template().fromImage(image, { ...credentials, password: 'wrong' }), 'tiny', stranger),
    /401|unauthorized|credentials/i,
  )
  await eventually(() => assert.equal(kubectl('get', 'secrets,sandboxes', '-n', stranger.namespace, '-o', 'name'), ''))
  assert.equal((await Template.getTags('tiny', tenant))[0].buildId, built.buildId)
})

test('a TemplateBuild that is written by hand builds too', async (t) => {
  const manifest = `${context}/build.yaml`
  const docs = readFileSync(new URL('../../docs/e2b-templates.md', import.meta.url), 'utf8')
  writeFileSync(manifest, docs.match(/```yaml\n(.*?)```/s)[1].replace('template: web', 'template: manual'))
  kubectl('create', '-f', manifest, '-n', tenant.namespace)
  kubectl('wait', 'templatebuild/web-1', '--for=condition=Succeeded', '--timeout=2m', '-n', tenant.namespace)
  assert.equal(await output(await start(t, 'manual'), 'curl -s localhost:8000'), 'hello')
})

test('another tenant sees nothing of it', async () => {
  assert.deepEqual([await Template.exists('web', tenant), await Template.exists('web', stranger)], [true, false])
  for (const name of ['web', `${tenant.namespace}/web`]) {
    await assert.rejects(Sandbox.create(name, stranger), /not found/)
    await assert.rejects(Template.assignTags(name, 'mine', stranger), /not found/)
  }
  await assert.rejects(Template.build(template().fromTemplate('web'), 'copy', stranger), /not found/)
  await assert.rejects(Template.getBuildStatus(web, stranger), /not found/)
  assert.equal((await call('DELETE', '/templates/web', undefined, stranger)).status, 404)
})

test('a failed build names its step, keeps the old template and leaves nothing', async () => {
  const failing = await Template.buildInBackground(
    template().fromBaseImage().copy('greet.sh', '.').runCmd('echo broken >&2; exit 3'),
    'web',
    tenant,
  )
  const { reason } = await eventually(async () => {
    const status = await Template.getBuildStatus(failing, tenant)
    assert.equal(status.status, 'error')
    return status
  })
  assert.equal(reason.step, '2')
  assert.match(reason.message, /RUN echo broken.*exit status 3: broken/)
  await eventually(() => assert.deepEqual(partsOf(failing.buildId), []))
  await assert.rejects(
    Template.build(template().fromBaseImage().setStartCmd('exit 9', 'false'), 'web', tenant),
    /start command failed: exit status 9/,
  )
  assert.equal((await Template.getTags('web', tenant))[0].buildId, web.buildId)
})

test('a snapshot is kept for as long as a tag needs it', async () => {
  await Template.assignTags('web', ['v1.0', 'stable'], tenant)
  const next = await Template.build(template().fromTemplate('base'), 'web', tenant)
  const tags = Object.fromEntries((await Template.getTags('web', tenant)).map(({ tag, buildId }) => [tag, buildId]))
  assert.deepEqual(tags, { default: next.buildId, stable: web.buildId, 'v1.0': web.buildId })
  await Template.removeTags('web', 'stable', tenant)
  const box = await Sandbox.create(`web:${web.buildId}`, tenant)
  assert.equal(await output(box, 'greet'), 'hi you')
  await box.kill()
  await Template.removeTags('web', 'v1.0', tenant)
  await eventually(() => assert.deepEqual(partsOf(web.buildId), []))
  assert.equal((await call('DELETE', '/templates/web')).status, 204)
  await eventually(() => assert.deepEqual(partsOf(next.buildId), []))
  assert.equal(await Template.exists('web', tenant), false)
})

test('an upload needs its own URL, and has a limit', async () => {
  const hash = 'ab'.repeat(32)
  const { buildID } = await (await call('POST', '/v3/templates', { name: 'uploads' })).json()
  assert.equal((await call('GET', `/templates/uploads/files/${hash}`, undefined, stranger)).status, 404)
  const { url } = await (await call('GET', `/templates/uploads/files/${hash}`)).json()
  const put = async (to) => (await fetch(to, { method: 'PUT', body: 'no archive' })).status
  for (const wrong of [
    url.replace(hash, 'cd'.repeat(32)),
    url.replace(tenant.namespace, stranger.namespace),
    url.replace(/signature=\w+/, ''),
  ]) {
    assert.equal(await put(wrong), 403)
  }
  const huge = request(url, { method: 'PUT', headers: { 'Content-Length': 2 ** 30 + 1 } })
  assert.equal((await new Promise((resolve) => huge.on('response', resolve).flushHeaders())).statusCode, 413)
  huge.destroy()
  assert.equal(await put(url), 200)
  await call('POST', `/v2/templates/uploads/builds/${buildID}`, {
    fromTemplate: 'base',
    steps: [{ type: 'COPY', args: ['a', 'b'], filesHash: hash }],
  })
  await eventually(async () =>
    assert.match(
      (await Template.getBuildStatus({ templateId: 'uploads', buildId: buildID }, tenant)).reason.message,
      /reading the archive/,
    ),
  )
  await eventually(async () => assert.equal(await put(url), 403))
})

test('a build copies files under a quota, and what comes from its pool is shut to neighbours', async (t) => {
  const team = newTenant()
  const n = ['-n', team.namespace]
  kubectl('create', 'quota', 'team', ...n, '--hard=limits.memory=64Gi')
  await eventually(() => assert.ok(kubectl('get', 'quota', 'team', ...n, '-o', 'jsonpath={.status.used}')))
  const recipe = template().fromBaseImage().copy('greet.sh', '.')
  await Template.build(recipe.setStartCmd('python3 -m http.server 8000', waitForPort(8000)), 'pooled', {
    ...team,
    memoryMB: 256,
  })
  paddock('pool', 'create', 'warm', '--template', 'pooled', '--size', '1', ...n)
  paddock('create', 'neighbour', '--memory', '256Mi', ...n)
  t.after(() => kubectl('delete', 'sandboxwarmpools,sandboxes', '--all', '--wait=false', ...n))
  const { sandboxId } = await Sandbox.create('pooled', team)
  assert.match(sandboxId, /^warm-/)
  const address = kubectl('get', 'sandbox', sandboxId, ...n, '-o', 'jsonpath={.status.podIPs[0]}')
  assert.throws(() => paddock('exec', 'neighbour', ...n, '--', 'curl', `${address}:8000`), { status: 7 })
})

test('what is not supported is refused', async () => {
  const aws = template().fromAWSRegistry('127.0.0.1:1/image', { accessKeyId: 'a', secretAccessKey: 'b', region: 'c' })
  for (const [recipe, name, options, message] of [
    [aws, 'refused', {}, /does not support this type of registry/],
    [template(), 'refused', { minFreeDiskMb: 100 }, /does not support minFreeDiskMb/],
    [template(), 'base', {}, /built in/],
    [template(), 'e2b-base', {}, /built in/],
    [template(), 'no spaces', {}, /cannot name a template/],
  ]) {
    await assert.rejects(
      Template.build(recipe, name, { ...tenant, ...options }),
      (error) => error instanceof BuildError && message.test(error.message),
    )
  }
})
