// The console in Chromium, against a "paddock up" with two further nodes. Later tests use what earlier ones made.
import assert from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { run } from './browser.ts'
import {
  apply,
  button,
  carryOut,
  inside,
  kubectl,
  namespace,
  open,
  paddock,
  row,
  submit,
  type,
  view,
} from './fixture.ts'

const hostile = `<img src=x onerror="throw 'ran'">`
const link = await paddock('console')
const page = await open(link)
const tree = page.getByRole('figure', { name: 'Family tree' })
const list = new RegExp(`/namespaces/${namespace}/sandboxes\\?`)
const field = (name: string, path: string) => kubectl('get', 'sandbox', name, `-o=jsonpath={${path}}`)

test('a link signs in once, and leaves no credential in the address or a cookie', async () => {
  await page.getByText('This namespace has no sandboxes.').waitFor()
  assert.equal(page.url(), `${process.env.E2B_API_URL}/console/#namespace=${namespace}`)
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] })
  assert.ok(!(await page.evaluate(() => JSON.stringify(sessionStorage))).includes(process.env.PADDOCK_TOKEN ?? ''))
  await page.reload()
  await page.getByText('admin', { exact: true }).waitFor()

  const second = await open(link)
  await second.getByRole('alert').getByText('has been used').waitFor()
  await second.goto(await paddock('console'))
  await button(second, 'Sign out').click()
  await second.getByLabel('Bearer token').waitFor()
  await second.close()
})

test('changes made elsewhere appear, with lease and usage', async () => {
  await paddock('create', 'other', '--ttl=3h')
  await row(page, 'other', 'Running', /[23]h left/, /\d MiB/).waitFor()
  await paddock('rm', 'other')
  await row(page, 'other').waitFor({ state: 'detached' })
})

test('a watch that the API server finds too old leads to a new list', async () => {
  const stale = { kind: 'SandboxList', metadata: { resourceVersion: '1' }, items: [] }
  await page.route(list, (route) => route.fulfill({ json: stale }), { times: 1 })
  await Promise.all([
    page.waitForResponse((reply) => list.test(reply.url()) && 'audit-id' in reply.headers()),
    page.reload(),
  ])
})

test("a sandbox's host name does not serve the console", async () => {
  const other = await open(`http://8000-dev.localhost:${new URL(link).port}/console/`)
  assert.match((await other.textContent('body')) ?? '', /"code":/)
  await other.close()
})

test('create says what is wrong, and then makes a sandbox', async () => {
  await submit(page, 'New sandbox', { Name: hostile })
  await page.getByRole('alert').getByText('<img src=x').waitFor()
  await page.keyboard.press('Escape')
  await carryOut(page, 'New sandbox', { Name: 'dev', 'Lease in minutes': '30' })
  await row(page, 'dev', 'Running', /(2\d|30)m left/).waitFor()
})

test('the terminal has the size of its pane, outlasts a change of tab, and shows output as text', async () => {
  await button(page, 'Terminal').click()
  await type(page, 'word=kept; echo $word >/tmp/word; echo "$(hostname):$((6*7))"', 'dev:42')
  const lines = await page.locator('.xterm-rows > div').count()
  await type(page, 'echo "size $(stty size)"', new RegExp(`size ${lines} \\d{3}`))
  await button(page, 'Overview').click()
  await button(page, 'Terminal').click()
  await type(page, `clear; echo ${btoa(hostile)} | base64 -d; echo $word`, `${hostile}kept`)
  await page.keyboard.press('Control+]')
  assert.equal(await page.locator(':focus').textContent(), 'New shell')
  await type(page, 'exit 3', 'exit')
  await page
    .getByRole('status')
    .getByText(/exit code:? 3/)
    .waitFor()
  await button(page, 'New shell').click()
  await type(page, 'echo $$ >/tmp/pid; echo "<$word>"', '<>')
  await button(page, 'New shell').click()
  await type(page, 'while [ -e /proc/$(cat /tmp/pid) ]; do sleep .1; done; echo hung"" up', 'hung up')
})

test('files are browsed, shown as text, uploaded and downloaded', async () => {
  const name = `${hostile} 100%#?&é.html`
  const buffer = randomBytes(3 << 20)
  await inside('dev', 'mkdir -p /work/sub; seq 100000 >/work/long')
  await button(page, 'Files').click()
  await page.getByLabel('Directory').fill('/work/sub')
  await page.keyboard.press('Enter')
  await page.getByText('This directory is empty.').waitFor()
  await page.locator('[type=file]').setInputFiles([
    { name, mimeType: 'text/html', buffer: Buffer.from(hostile) },
    { name: 'random', mimeType: '', buffer },
  ])
  await row(page, name).click()
  assert.equal(await page.locator('pre').textContent(), hostile)
  assert.equal(
    await inside('dev', 'sha256sum </work/sub/random'),
    `${createHash('sha256').update(buffer).digest('hex')}  -`,
  )

  await row(page, 'random', '3.0 MiB').click()
  await page.getByText('This file is not text.').waitFor()
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()])
  assert.equal(download.suggestedFilename(), 'random')
  assert.ok(buffer.equals(await readFile(await download.path())))

  await button(page, 'Up').click()
  await row(page, 'long').click()
  await page.getByText('These are the first 256 KiB.').waitFor()
  await row(page, 'sub/').click()
  await row(page, 'random').waitFor()
  await page.getByLabel('Directory').fill('/nowhere')
  await page.keyboard.press('Enter')
  await page.getByText(/Cannot read files.*nowhere/).waitFor()
  assert.equal(await page.locator('img').count(), 0)
})

test('the timeline shows what a step changed, and undoes it', async () => {
  await button(page, 'History').click()
  await button(page, 'Checkpoint now').click()
  await page.getByText('Checkpoint, on request').click()
  await inside('dev', 'echo broken >/tmp/word')
  await button(page, 'Compare').click()
  await row(page, '/tmp/word', 'Changed').click()
  await page.locator('pre').getByText('+broken').waitFor()
  await carryOut(page, 'Roll back')
  await page.getByText('Before a rollback').waitFor()
  assert.equal(await inside('dev', 'cat /tmp/word'), 'kept')
  await button(page, 'Overview').click()
})

test('pause, resume and move keep what the sandbox has', async () => {
  await button(page, 'Pause').click()
  await row(page, 'dev', 'Paused').waitFor()
  assert.match(await paddock('ls', 'dev'), /Paused/)
  await page.locator('button[aria-busy=false]', { hasText: 'Resume' }).click()
  await row(page, 'dev', 'Running').waitFor()
  const before = await field('dev', '.status.nodeName')
  await carryOut(page, 'Move')
  const node = await field('dev', '.status.nodeName')
  assert.notEqual(node, before)
  await row(page, 'dev', 'Running', node).waitFor()
  assert.equal(await inside('dev', 'cat /tmp/word'), 'kept')
})

test('forks, snapshots and their sandboxes make a tree, which outlives a parent', async () => {
  await button(page, 'Overview').click()
  await carryOut(page, 'Fork', { Copies: '2' })
  await carryOut(page, 'Snapshot', { Name: 'golden' })
  await tree.getByRole('link', { name: 'snapshot golden' }).click()
  await row(page, 'golden', 'Ready', 'dev').click()
  await page.getByRole('dialog').getByLabel('Name').fill('copy')
  await page.keyboard.press('Enter')
  await tree.getByRole('link', { name: 'snapshot golden, from dev' }).waitFor()
  const members = (await tree.locator('title').allTextContents()).map((title) => title.replace(/dev-\S+,/, 'FORK,'))
  assert.deepEqual(members, [
    'sandbox dev',
    'sandbox FORK, from dev',
    'sandbox FORK, from dev',
    'snapshot golden, from dev',
    'sandbox copy, from golden',
  ])
  assert.equal(await tree.locator('path').count(), 4)

  await tree.getByRole('link', { name: 'sandbox dev', exact: true }).click()
  await page.getByRole('heading', { name: 'dev' }).waitFor()
  await carryOut(page, 'Delete')
  await assert.rejects(field('dev', '.kind'), /NotFound/)
  await row(page, 'copy').click()
  await tree.getByText('Gone').waitFor()
})

test('the keyboard alone finds, opens and deletes a sandbox', async () => {
  const focused = () => page.locator(':focus').evaluate((element) => element.ariaLabel ?? element.textContent)
  async function tabTo(name: string) {
    for (let presses = 0; (await focused()) !== name; presses++) {
      assert.ok(presses < 20, `Tab does not reach ${name}`)
      await page.keyboard.press('Tab')
    }
  }
  await page.keyboard.type('/dev-')
  await page.getByText('2 of 3').waitFor()
  const name = (await page.getByRole('gridcell').filter({ hasText: /^dev-/ }).last().textContent()) ?? ''
  await tabTo('sandboxes')
  for (const key of ['Home', 'ArrowDown', 'Enter']) await page.keyboard.press(key)
  await page.getByRole('heading', { name }).waitFor()
  await tabTo('Delete')
  await page.keyboard.press('Enter')
  await page.getByRole('dialog').waitFor()
  assert.equal(await focused(), 'Cancel')
  for (const key of ['Tab', 'Enter']) await page.keyboard.press(key)
  await row(page, name).waitFor({ state: 'detached' })
  await page.getByLabel('Filter').fill('')
})

test("an object's own words stay text", async () => {
  await apply({
    apiVersion: 'agents.x-k8s.io/v1beta1',
    kind: 'Sandbox',
    metadata: { name: 'odd', annotations: { 'paddock.dev/forked-from': hostile } },
    spec: { operatingMode: 'Suspended', podTemplate: { spec: { containers: [{ name: 'main', image: hostile }] } } },
  })
  await row(page, 'odd', 'Suspended', hostile).click()
  await page.getByRole('definition').getByText(hostile).waitFor()
  await tree.getByRole('link', { name: `sandbox odd, from ${hostile}` }).waitFor()
  assert.equal(await page.locator('img').count(), 0)
})

test('a sandbox that has lost state says so, in the list and when it is open', async () => {
  await paddock('create', 'unlucky')
  await kubectl('delete', 'pod', 'unlucky')
  await row(page, 'unlucky', 'Running', /Lost state \w+ ago/).click()
  await page.getByRole('status').getByText('outside a PersistentVolumeClaim is gone').waitFor()
  await paddock('rm', 'unlucky')
})

test('pools, apps, environments, and nodes with their maintenance', async () => {
  const example = (file: string) => join(import.meta.dirname, '../../examples/workspace', file)
  await kubectl('apply', '-f', example('definition.yaml'))
  await kubectl('create', 'deployment', 'web', '--image=paddock.local/base', '--replicas=0')
  await view(page, 'Apps')
  await row(page, 'web', 'Stopped', 'Deployment', '0 of 0').waitFor()

  await kubectl('wait', '--for=condition=Offered', '--timeout=60s', '-f', example('definition.yaml'))
  await kubectl('apply', '-f', example('claim.yaml'))
  await view(page, 'Environments')
  await row(page, 'dev', 'AgentWorkspace', /XAgentWorkspace dev-/).click()
  await page
    .getByRole('definition')
    .getByText(/XAgentWorkspace dev-/)
    .waitFor()

  const node = await field('copy', '.status.nodeName')
  await view(page, 'Nodes')
  await row(page, node, 'Ready', 'Paddock', /GiB/).waitFor()
  await apply({
    apiVersion: 'repairman.k8s.io/v1',
    kind: 'MaintenanceRequest',
    metadata: { name: 'kernel' },
    spec: { name: node },
  })
  await row(page, 'kernel', node).waitFor()
  await row(page, node, /Pending|Approved/).waitFor()
  await kubectl('delete', 'maintenancerequest', 'kernel')

  await page.getByLabel('Namespace').selectOption('default')
  await page.waitForURL(/namespace=default/)
  await view(page, 'Pools')
  await row(page, 'e2b-base', /\d of 3/).waitFor()
})

test('a user has their own rights and no more, and is signed out when their token ends', async () => {
  await kubectl('create', 'serviceaccount', 'reader')
  await kubectl('create', 'role', 'reader', '--verb=get,list,watch', '--resource=sandboxes')
  await kubectl('create', 'rolebinding', 'reader', '--role=reader', `--serviceaccount=${namespace}:reader`)
  const reader = await open(link.replace(/&ticket.*/, '&sandbox=copy'))
  await reader.getByLabel('Bearer token').fill(await kubectl('create', 'token', 'reader'))
  await reader.keyboard.press('Enter')
  await reader.getByText('You may not list snapshots.').waitFor()
  await reader.getByText(/^Unknown:.*forbidden/).waitFor()
  await button(reader, 'Pause').click()
  await reader.getByRole('alert').getByText('sandboxes/pause').waitFor()
  for (const verb of ['New sandbox', 'Move', 'Delete']) {
    await submit(reader, verb)
    await reader
      .getByRole('dialog')
      .getByText(/reader" cannot/)
      .waitFor()
    await reader.keyboard.press('Escape')
  }
  await button(reader, 'Terminal').click()
  await reader.getByText('No shell could be opened.').waitFor()
  await button(reader, 'Files').click()
  await reader.getByText('You may not list files.').waitFor()
  for (const name of ['Pools', 'Apps', 'Environments', 'Nodes']) {
    await view(reader, name)
    await reader.getByText(new RegExp(`You may not list .*${name.slice(1, -1)}`)).waitFor()
  }
  await view(reader, 'Sandboxes')
  await row(reader, 'copy', 'Running').waitFor()

  await reader.evaluate(() => sessionStorage.setItem('paddock-session', '{"token": "ended", "user": "reader"}'))
  await view(reader, 'Pools')
  await reader.getByLabel('Bearer token').waitFor()
  await reader.close()
})

test('it works over TLS, at an address that --url gives', async () => {
  const serverURL = await kubectl('config', 'view', '-o=jsonpath={.clusters[0].cluster.server}')
  const env = { SSL_CERT_FILE: join(dirname(process.env.KUBECONFIG ?? ''), 'pki/ca.crt') }
  const secure = await open(await run('paddock', ['console', '-n', namespace, '--url', serverURL], { env }), {
    ignoreHTTPSErrors: true,
  })
  await row(secure, 'copy').click()
  assert.match(secure.url(), /^https:/)
  await button(secure, 'Terminal').click()
  await type(secure, 'cat /tmp/word', 'kept')
  await secure.close()
})

test('of 5,000 sandboxes, only those in view are in the page', async () => {
  // The list is made up from a real sandbox, since storing that many would take minutes.
  const { items, metadata } = JSON.parse(
    await kubectl('get', '--raw', `/apis/agents.x-k8s.io/v1beta1/namespaces/${namespace}/sandboxes`),
  )
  await page.route(list, (route) => {
    const query = new URL(route.request().url()).searchParams
    const [from, limit] = [Number(query.get('continue')), Number(query.get('limit'))]
    const names = Array.from({ length: limit }, (_, i) => `many-${String(from + i).padStart(4, '0')}`)
    const json = {
      kind: 'SandboxList',
      metadata: { ...metadata, continue: from + limit < 5000 ? String(from + limit) : '' },
      items: names.map((name) => ({ ...items[0], metadata: { ...items[0].metadata, name, uid: name } })),
    }
    return route.fulfill({ json })
  })
  await page.goto(link.replace(/&ticket.*/, ''))
  await page.getByText('5,000', { exact: true }).waitFor()
  await page.getByRole('grid').press('End')
  await row(page, 'many-4999').waitFor()
  assert.ok((await page.getByRole('row').count()) <= 40)
  await page.getByLabel('Filter').fill('many-123')
  await page.getByText('10 of 5,000').waitFor()
  await row(page, 'many-1230').waitFor()
})
