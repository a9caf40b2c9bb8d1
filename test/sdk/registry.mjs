import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'

const digest = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`

/** Returns a layer with a few of this machine's programs and their libraries, and no accounts. */
function layer() {
  const programs = ['bash', 'chown', 'id', 'mkdir', 'sleep'].map((name) => `/bin/${name}`)
  const libraries = execFileSync('ldd', programs, { encoding: 'utf8' }).match(/\/\S+(?= \()/g)
  const files = [...new Set([...programs, ...libraries])].map((path) => path.slice(1))
  return execFileSync('tar', ['-chC', '/', ...files], { maxBuffer: 1 << 28 })
}

/** Serves one small image on loopback, to callers with these credentials. */
export async function serveImage({ username, password }, config) {
  const blobs = new Map()
  const add = (kind, bytes) => {
    blobs.set(digest(bytes), bytes)
    return { mediaType: `application/vnd.oci.image.${kind}`, digest: digest(bytes), size: Buffer.byteLength(bytes) }
  }
  const layers = [add('layer.v1.tar', layer())]
  const platform = { os: 'linux', architecture: process.arch === 'x64' ? 'amd64' : process.arch }
  const rootfs = { type: 'layers', diff_ids: [layers[0].digest] }
  const parts = { config: add('config.v1+json', JSON.stringify({ ...platform, config, rootfs })), layers }
  const manifest = add('manifest.v1+json', JSON.stringify({ schemaVersion: 2, ...parts }))

  const server = createServer((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`${username}:${password}`)}`) {
      return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="test"' }).end()
    }
    const name = request.url.split('/').at(-1).replace('latest', manifest.digest)
    const body = blobs.get(name) ?? ''
    const headers = {
      'Content-Type': manifest.mediaType,
      'Content-Length': Buffer.byteLength(body),
      'Docker-Content-Digest': name,
    }
    response.writeHead(body || !name ? 200 : 404, headers).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { image: `127.0.0.1:${server.address().port}/tiny`, close: () => server.close() }
}
