// A sandbox's files. Its root user can replace the agent, so nothing in a reply is trusted.
import { post, request } from './api.ts'
import { bytes } from './format.ts'
import { paths } from './kube.ts'

export interface Entry {
  /** The path. */
  uid: string
  name: string
  directory: boolean
  size: number
  permissions: string
  owner: string
}

export const previewBytes = 256 << 10
/** The browser holds a download until it is whole. */
const downloadBytes = 1 << 30

export const join = (directory: string, name: string) => `${directory.replace(/\/$/, '')}/${name}`

export class Files {
  readonly #url: string

  constructor(namespace: string, sandbox: string) {
    this.#url = `${paths.own(namespace)}/${sandbox}`
  }

  #file(path: string, init?: RequestInit) {
    return request(`${this.#url}/files?${new URLSearchParams({ path })}`, init)
  }

  /** Lists a directory, with directories first. */
  async list(path: string, signal: AbortSignal): Promise<Entry[]> {
    const { entries = [] } = await post<{ entries?: Record<string, unknown>[] }>(`${this.#url}/list`, { path }, signal)
    return entries
      .map((entry) => ({
        uid: join(path, String(entry.name)),
        name: String(entry.name),
        directory: entry.type === 'FILE_TYPE_DIRECTORY',
        size: Number(entry.size ?? 0),
        permissions: String(entry.permissions),
        owner: String(entry.owner),
      }))
      .sort((a, b) => Number(b.directory) - Number(a.directory))
  }

  /** Returns the start of a file, or null if that is not text. */
  async preview(path: string, signal: AbortSignal): Promise<{ text: string; cut: boolean } | null> {
    const reader = (await this.#file(path, { signal })).body?.getReader()
    const chunks: BlobPart[] = []
    let size = 0
    while (size <= previewBytes) {
      const chunk = (await reader?.read())?.value
      if (!chunk) break
      chunks.push(chunk)
      size += chunk.length
    }
    await reader?.cancel()
    const text = await new Blob(chunks).slice(0, previewBytes).text()
    return text.includes('\0') ? null : { text, cut: size > previewBytes }
  }

  async download({ uid, name, size }: Entry) {
    if (size > downloadBytes) throw new Error(`${name} is larger than ${bytes(downloadBytes)}: use "paddock cp"`)
    // A blob's URL has the console's origin, so its type must be one that no browser shows as a page.
    const blob = new Blob([await (await this.#file(uid)).blob()], { type: 'application/octet-stream' })
    const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(blob), download: name })
    link.click()
    URL.revokeObjectURL(link.href)
  }

  async upload(directory: string, file: File) {
    const headers = { 'Content-Type': 'application/octet-stream' }
    await this.#file(join(directory, file.name), { method: 'POST', headers, body: file })
  }
}
