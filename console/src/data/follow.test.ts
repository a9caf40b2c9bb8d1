import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Failure } from './failure.ts'
import { type Change, type Copy, follow, type Page } from './follow.ts'
import type { KubeObject } from './kube.ts'

const object = (name: string, resourceVersion = ''): KubeObject => ({
  kind: 'Thing',
  metadata: { name, uid: name, resourceVersion, creationTimestamp: '' },
  spec: {},
})

const page = (names: string[], resourceVersion: string, next?: string): Page<KubeObject> => ({
  kind: 'ThingList',
  metadata: { resourceVersion, continue: next },
  items: names.map((name) => object(name)),
})

type Reply = Page<KubeObject> | Change<KubeObject>[] | Error

/** Gives each call the next reply, and returns the calls, with what was shown between them. */
async function play(replies: Reply[]): Promise<string[]> {
  const log: string[] = []
  const stop = new AbortController()
  const copy: Copy<string> = { rows: new Map(), loading: true }
  function next(call: string) {
    log.push(call.trim())
    const reply = replies.shift()
    if (replies.length === 0) stop.abort()
    if (reply instanceof Error) throw reply
    return reply
  }
  let shown = ''
  function changed() {
    const now = `[${[...copy.rows.values()]}]${copy.error ? '!' : ''}`
    if (now !== shown) log.push(now)
    shown = now
  }
  await follow<KubeObject, string>(
    {
      list: async (from) => next(`list ${from}`) as Page<KubeObject>,
      watch: async (version, onChange) => (next(`watch ${version}`) as Change<KubeObject>[]).forEach(onChange),
      rest: async () => {},
    },
    (thing) => thing.metadata.name,
    copy,
    changed,
    stop.signal,
  )
  return log
}

const cases: Record<string, [Reply[], string]> = {
  'pages are shown as they come, and the watch goes on from the list': [
    [page(['a'], '5', 'x'), page(['b'], '5'), [{ type: 'DELETED', object: object('a', '6') }]],
    'list; [a]; list x; [a,b]; watch 5; [b]',
  ],
  'a watch that ends goes on from its last bookmark': [
    [
      page([], '5'),
      [
        { type: 'ADDED', object: object('a', '6') },
        { type: 'BOOKMARK', object: object('', '9') },
      ],
      [],
    ],
    'list; []; watch 5; [a]; watch 9',
  ],
  'an expired watch leads to a list, which replaces the rows in one step': [
    [
      page(['a'], '5'),
      [{ type: 'ERROR', object: { message: 'too old' } }],
      page(['b'], '9', 'x'),
      page(['c'], '9'),
      [],
    ],
    'list; [a]; watch 5; list; list x; [b,c]; watch 9',
  ],
  'a list that expires begins again, and is no error': [
    [page(['a'], '5', 'x'), new Failure(410, 'too old'), page(['b'], '9'), []],
    'list; [a]; list x; list; [b]; watch 9',
  ],
  'an outage keeps the rows, and is reported until it ends': [
    [page(['a'], '5'), new Error('down'), new Error('down'), page(['a'], '9'), []],
    'list; [a]; watch 5; [a]!; list; list; [a]; watch 9',
  ],
  'the loss of the right to list drops the rows': [
    [page(['a'], '5'), new Error('refused'), new Failure(403, 'forbidden')],
    'list; [a]; watch 5; [a]!; list; []!',
  ],
}

for (const [name, [replies, want]] of Object.entries(cases)) {
  test(name, async () => assert.equal((await play(replies)).join('; '), want))
}
