// The session is in this tab's storage, and leaves it only in a header. A cookie would also go to
// other ports of the host, and to the sandboxes behind the server.
import { checked } from './failure.ts'

export interface Session {
  token: string
  user: string
}

const key = 'paddock-session'

export const currentSession = (): Session | null => JSON.parse(sessionStorage.getItem(key) ?? 'null')

export function signOut() {
  sessionStorage.removeItem(key)
  location.reload()
}

/** Calls one of the console's routes. Credentials never follow a redirect. */
export function fetchAs(credential: string, path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { ...init.headers, Authorization: `Bearer ${credential}` }
  return fetch(`api/${path}`, { ...init, headers, redirect: 'error' })
}

async function exchange<T>(credential: string, path: string): Promise<T> {
  return (await checked(await fetchAs(credential, path, { method: 'POST' }))).json()
}

export async function signInWithTicket(ticket: string) {
  sessionStorage.setItem(key, JSON.stringify(await exchange<Session>(ticket, 'sessions')))
}

export async function signInWithToken(token: string) {
  await signInWithTicket((await exchange<{ ticket: string }>(token, 'tickets')).ticket)
}
