import assert from 'node:assert/strict'
import http from 'node:http'
import { text } from 'node:stream/consumers'
import { Sandbox } from 'e2b'
import { eventually } from './helpers.mjs'

/** Sends a request to the server exactly as it is given, which fetch would not. */
export function request(method, path, headers = {}, body = undefined) {
  const { hostname, port } = new URL(process.env.E2B_API_URL)
  return new Promise((resolve, reject) => {
    const answered = async (reply) =>
      resolve({ status: reply.statusCode, headers: reply.headers, body: await text(reply) })
    http.request({ hostname, port, method, path, headers }, answered).on('error', reject).end(body)
  })
}

/** Calls the control plane with the default key. */
export const call = (method, path, body) =>
  request(method, path, { 'X-API-Key': process.env.E2B_API_KEY }, JSON.stringify(body))

/** Makes a sandbox that goes with the test. */
export async function create(t, options = {}) {
  const sandbox = await Sandbox.create(options)
  t.after(() => sandbox.kill())
  return sandbox
}

export const sh = async (sandbox, command) => (await sandbox.commands.run(command)).stdout.trim()

// Answers with a count that exists only in its memory, and with the request's headers.
const counter = `
import http.server, itertools, json
counts = itertools.count(1)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"count": next(counts), "headers": {k.lower(): v for k, v in self.headers.items()}}).encode())
http.server.HTTPServer(("", 8000), Handler).serve_forever()`

export const count = async (sandbox) => JSON.parse(await sh(sandbox, 'curl -sS localhost:8000')).count

/** Starts the counter on port 8000. Its count is then 1. */
export async function startCounter(sandbox) {
  await sandbox.files.write('counter.py', counter)
  await (await sandbox.commands.run('exec python3 counter.py', { background: true, timeoutMs: 0 })).disconnect()
  assert.equal(await eventually(() => count(sandbox)), 1)
}
