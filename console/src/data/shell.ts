// A shell in a sandbox, by Kubernetes' exec protocol: each message begins with its channel's number.
import type { Terminal } from '@xterm/xterm'
import { openSocket } from './api.ts'
import { paths } from './kube.ts'

const channel = { stdin: 0, stdout: 1, outcome: 3, resize: 4 }
const command = ['sh', '-c', 'export TERM=xterm-256color; command -v bash >/dev/null && exec bash; exec sh']
/** A page cannot slow a WebSocket down, so output is dropped while this many bytes wait to be drawn. */
const backlogBytes = 4 << 20

/** Joins a terminal to a new shell. It returns a function that hangs up, after which ended is not called. */
export function attach(
  terminal: Terminal,
  to: { namespace: string; name: string; container: string },
  ended: (why: string) => void,
): () => void {
  const query = new URLSearchParams({ container: to.container, stdin: '1', stdout: '1', tty: '1' })
  for (const word of command) query.append('command', word)
  const socket = openSocket(`${paths.own(to.namespace)}/${to.name}/exec?${query}`, 'v5.channel.k8s.io')
  let why = 'No shell could be opened. That takes the rights to get and create pods/exec.'
  let backlog = 0
  let dropping = false

  const typedAhead: Uint8Array<ArrayBuffer>[] = []
  function send(to: number, text: string) {
    const message = new TextEncoder().encode(String.fromCharCode(to) + text)
    if (socket.readyState === WebSocket.OPEN) socket.send(message)
    else if (socket.readyState === WebSocket.CONNECTING) typedAhead.push(message)
  }
  const resize = () => send(channel.resize, JSON.stringify({ Width: terminal.cols, Height: terminal.rows }))

  function draw(output: Uint8Array) {
    if (backlog > backlogBytes) {
      if (!dropping) terminal.write('\r\n[output skipped]\r\n')
      dropping = true
      return
    }
    dropping = false
    backlog += output.length
    terminal.write(output, () => {
      backlog -= output.length
    })
  }

  resize()
  terminal.onResize(resize)
  terminal.onData((text) => send(channel.stdin, text))
  socket.onopen = () => {
    why = 'The connection was lost.'
    for (const message of typedAhead.splice(0)) socket.send(message)
  }
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    const [from, body] = [new Uint8Array(data)[0], new Uint8Array(data, 1)]
    if (from === channel.stdout) draw(body)
    if (from === channel.outcome && body.length > 0) {
      why = JSON.parse(new TextDecoder().decode(body)).message ?? 'The shell has ended.'
    }
  }
  socket.onclose = () => ended(why)
  return () => {
    socket.onmessage = socket.onclose = null
    socket.close()
  }
}
