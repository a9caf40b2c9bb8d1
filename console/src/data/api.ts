// Requests with the session.
import { checked } from './failure.ts'
import { currentSession, fetchAs, signOut } from './session.ts'

const token = () => currentSession()?.token ?? ''

/** Makes a request. Only the server's own challenge signs out, which no sandbox can send. */
export async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetchAs(token(), path, init)
  if (response.headers.has('WWW-Authenticate')) signOut()
  return checked(response)
}

export async function get<T>(path: string, init?: RequestInit): Promise<T> {
  return (await request(path, init)).json()
}

export function post<T>(path: string, body: object = {}, signal?: AbortSignal): Promise<T> {
  return get(path, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
    signal,
  })
}

/** Opens a WebSocket. Its subprotocols are the only header that a page can set. */
export function openSocket(path: string, protocol: string): WebSocket {
  const url = new URL(`api/${path}`, location.href)
  url.protocol = url.protocol.replace('http', 'ws')
  const socket = new WebSocket(url, [protocol, `session.paddock.dev.${token()}`])
  socket.binaryType = 'arraybuffer'
  return socket
}
