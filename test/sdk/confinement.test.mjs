import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import http from 'node:http'
import { tmpdir } from 'node:os'
import { test } from 'node:test'
import { Sandbox, Template } from 'e2b'
import { allowPublicPorts, eventually, kubectl, newTenant, paddock } from './helpers.mjs'
import { create, request, sh, startCounter } from './wire.mjs'

// The cluster's DNS is the one thing outside that a test can reach.
const lookUp = 'getent hosts kubernetes.default.svc.cluster.local. | wc -l'
const resolves = async (sandbox) => (await sh(sandbox, lookUp)) === '1'
const someRules = { network: { denyOut: ['203.0.113.1'] } }

const patchTemplate = ({ namespace }, name, spec) =>
  kubectl('patch', 'sandboxtemplate', name, '-n', namespace, '--type=merge', '-p', JSON.stringify({ spec }))

async function createFrom(t, template, tenant) {
  const sandbox = await Sandbox.create(template, tenant)
  t.after(() => sandbox.kill())
  return sandbox
}

test("rules replace neither an administrator's policy nor one that is missing", async (t) => {
  const tenant = newTenant()
  const n = ['-n', tenant.namespace]
  const sandbox = await create(t, tenant)
  const { podSelector } = JSON.parse(
    kubectl('get', 'networkpolicy', 'e2b-base-network-policy', ...n, '-o', 'json'),
  ).spec
  const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'admin' } }
  const input = JSON.stringify({ ...policy, spec: { podSelector, policyTypes: ['Ingress', 'Egress'] } })
  execFileSync('kubectl', ['apply', ...n, '-f', '-'], { input })
  patchTemplate(tenant, 'e2b-base', { networkPolicyManagement: 'Unmanaged' })
  const recorded = 'jsonpath={.status.confinement.egress.policies}'
  await eventually(() => assert.equal(kubectl('get', 'sandbox', sandbox.sandboxId, ...n, '-o', recorded), '["admin"]'))
  const { snapshotId } = await sandbox.createSnapshot()

  await assert.rejects(Sandbox.create({ ...tenant, ...someRules }), /409.*"admin" governs/)
  for (const cause of [/409.*"admin" governs/, /409.*admin, which is gone/]) {
    await assert.rejects(sandbox.updateNetwork(someRules.network), cause)
    await assert.rejects(Sandbox.create(snapshotId, { ...tenant, ...someRules }), cause)
    kubectl('delete', 'networkpolicy', 'admin', '--ignore-not-found', ...n)
    kubectl('wait', 'sandbox', sandbox.sandboxId, '--for=condition=NetworkPolicyMissing', ...n)
  }
  await assert.rejects(Sandbox.create(snapshotId, tenant), /409.*admin, which is gone/)
  assert.equal(await resolves(sandbox), false)
})

test("the base template that a key's first use makes opens nothing that an administrator shut", async (t) => {
  const governed = newTenant()
  const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'admin' } }
  const input = JSON.stringify({ ...policy, spec: { podSelector: {}, policyTypes: ['Egress'] } })
  execFileSync('kubectl', ['apply', '-n', governed.namespace, '-f', '-'], { input })
  assert.equal(await resolves(await create(t, governed)), false)

  const tenant = newTenant()
  const n = ['-n', tenant.namespace]
  const sandbox = await create(t, tenant)
  const remake = async () => {
    kubectl('delete', 'sandboxtemplate', 'e2b-base', '--cascade=foreground', ...n)
    kubectl('wait', 'sandbox', sandbox.sandboxId, '--for=condition=NetworkPolicyMissing', ...n)
    assert.match(paddock('ls', ...n), /Running .* network policy missing/)
    const next = await create(t, tenant)
    kubectl('wait', 'sandbox', sandbox.sandboxId, '--for=condition=NetworkPolicyMissing=False', ...n)
    return resolves(next)
  }
  assert.equal(await remake(), true)
  patchTemplate(tenant, 'e2b-base', { networkPolicy: { egress: [] } })
  const recorded = 'jsonpath={.status.confinement.egress.internet}'
  await eventually(() => assert.equal(kubectl('get', 'sandbox', sandbox.sandboxId, ...n, '-o', recorded), ''))
  assert.equal(await remake(), false)
  assert.equal(await resolves(sandbox), false)
})

test("a pooled sandbox's own rules open and close, and its copies follow", async (t) => {
  const tenant = newTenant()
  const n = ['-n', tenant.namespace]
  await create(t, tenant)
  paddock('pool', 'create', 'warm', '--template', 'e2b-base', '--size', '1', ...n)
  t.after(() => kubectl('delete', 'sandboxwarmpools,sandboxes', '--all', '--wait=false', ...n))
  const sandbox = await Sandbox.create(tenant)
  assert.match(sandbox.sandboxId, /^warm-/)
  for (const online of [true, false, true]) {
    await sandbox.updateNetwork(online ? {} : { denyOut: ['0.0.0.0/0'] })
    const restored = await Sandbox.create((await sandbox.createSnapshot()).snapshotId, tenant)
    const [fork] = await sandbox.fork()
    assert.deepEqual(await Promise.all([sandbox, restored, fork].map(resolves)), [online, online, online])
  }
})

test("a template from an offline sandbox's snapshot is offline", async (t) => {
  const tenant = newTenant()
  const n = ['-n', tenant.namespace]
  const offline = await create(t, { ...tenant, allowInternetAccess: false })
  paddock('snapshot', offline.sandboxId, '--name', 'saved', ...n)
  paddock('template', 'create', 'copy', '--from-snapshot', 'saved', ...n)
  assert.equal(await resolves(await createFrom(t, 'copy', tenant)), false)
})

test("builds and tags keep a template's rules, and role view reads none of a build's secrets", async (t) => {
  const tenant = newTenant()
  const recipe = () => Template({ fileContextPath: tmpdir() })
  await Template.build(recipe().fromBaseImage().setEnvs({ TOKEN: 'open sesame' }), 'parent', tenant)
  assert.equal(await resolves(await createFrom(t, 'parent', tenant)), true)
  patchTemplate(tenant, 'parent', { networkPolicyManagement: 'Managed', networkPolicy: {} })

  await Template.build(recipe().fromTemplate('parent').runCmd(`${lookUp} >found`), 'child', tenant)
  await Template.assignTags('parent', 'copy', tenant)
  const child = await createFrom(t, 'child', tenant)
  assert.equal(await sh(child, 'echo $(cat found) $TOKEN'), '0 open sesame')

  const call = (method, path, body) => request(method, path, { 'X-API-Key': tenant.apiKey }, JSON.stringify(body))
  await call('POST', '/v3/templates', { name: 'waiting' })
  assert.equal((await call('GET', `/templates/waiting/files/${'ab'.repeat(32)}`)).status, 201)
  t.after(() => kubectl('delete', 'sandboxes', '--all', '--wait=false', '-n', tenant.namespace))
  const viewable = 'sandboxes,sandboxtemplates,sandboxsnapshots,templatebuilds,pods,configmaps,events'
  assert.doesNotMatch(kubectl('get', viewable, '-n', tenant.namespace, '-o', 'json'), /open sesame|upload-key/)

  await Template.build(recipe().fromBaseImage(), 'parent', tenant)
  for (const name of ['child', 'parent:copy', 'parent']) {
    assert.equal(await resolves(await createFrom(t, name, tenant)), false, name)
  }
})

test('ports are public only while the namespace allows it', async (t) => {
  const tenant = newTenant()
  const start = async (network) => {
    const sandbox = await create(t, { ...tenant, network })
    await startCounter(sandbox)
    return sandbox
  }
  const visit = (sandbox) => request('GET', '/', { Host: sandbox.getHost(8000) })
  const openness = async (sandbox) => [
    (await visit(sandbox)).status,
    (await sandbox.getInfo()).network.allowPublicTraffic,
  ]

  // This is what the Python SDK sends with any rules.
  const [asked, unasked] = [await start({ allowPublicTraffic: true, denyOut: ['0.0.0.0/0'] }), await start()]
  assert.deepEqual(await openness(asked), [403, false])
  assert.match((await visit(asked)).body, /paddock\.dev\/public-ports=true/)

  kubectl('create', 'rolebinding', 'owner', '--clusterrole=admin', '--user=owner', '-n', tenant.namespace)
  assert.throws(() => allowPublicPorts(tenant, '--as=owner'), /Forbidden/)
  allowPublicPorts(tenant)
  await eventually(async () => assert.deepEqual(await openness(asked), [200, true]))
  const [byDefault, declined] = [await start(), await start({ allowPublicTraffic: false })]
  assert.deepEqual(await openness(byDefault), [200, true])
  for (const sandbox of [declined, unasked]) assert.deepEqual(await openness(sandbox), [403, false])

  // This server begins a reply and never ends it.
  const endless = `import socket, time
peer = socket.create_server(("", 8001)).accept()[0]
peer.recv(4096)
peer.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nbegun")
time.sleep(1000)`
  await byDefault.files.write('endless.py', endless)
  await (await byDefault.commands.run('python3 endless.py', { background: true, timeoutMs: 0 })).disconnect()
  const stream = await eventually(async () => {
    const [reply] = await once(
      http.get(process.env.E2B_API_URL, { headers: { Host: byDefault.getHost(8001) } }),
      'response',
    )
    assert.equal(reply.resume().statusCode, 200)
    return reply
  })
  kubectl('label', 'namespace', tenant.namespace, 'paddock.dev/public-ports-')
  await assert.rejects(once(stream, 'end'), /aborted/)
  assert.deepEqual(await openness(byDefault), [403, false])
})
