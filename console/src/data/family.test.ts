import assert from 'node:assert/strict'
import { test } from 'node:test'
import { family, gone, limits, type Placed } from './family.ts'

const sandbox = (name: string, forkedFrom = '', more = {}) => ({
  name,
  forkedFrom,
  fromSnapshot: '',
  state: 'Running',
  created: 1,
  ...more,
})
const snapshot = (name: string, source: string, named = true) => ({ name, source, named, state: 'Ready', created: 1 })
const drawn = (members: Placed[]) => members.map((m) => `${m.name}${m.state === gone ? '?' : ''} ${m.column},${m.row}`)

test('forks, named snapshots and what started from them are one family', () => {
  const sandboxes = [sandbox('a'), sandbox('b', 'a'), sandbox('c', '', { fromSnapshot: 's' }), sandbox('stranger')]
  const members = family('c', sandboxes, [snapshot('s', 'a'), snapshot('a-pause', 'a', false)])
  assert.deepEqual(drawn(members), ['a 0,0.5', 'b 1,0', 's 1,1', 'c 2,1'])
})

test('a deleted parent still joins its children, and a younger namesake does not', () => {
  const sandboxes = [sandbox('a', '', { created: 2 }), sandbox('b', 'a'), sandbox('c', 'a')]
  assert.deepEqual(drawn(family('b', sandboxes, [])), ['a? 0,0.5', 'b 1,0', 'c 1,1'])
  assert.deepEqual(drawn(family('a', sandboxes, [])), ['a 0,0'])
})

test('children past the limit are counted, and the open one is drawn anyway', () => {
  const children = Array.from({ length: 128 }, (_, i) => sandbox(`c${i}`, 'a'))
  const names = family('c100', [sandbox('a'), ...children], []).map((member) => member.name)
  assert.deepEqual(names.slice(-2), ['c100', `${127 - limits.children} more`])
})

test('any parents, even in circles, give a bounded picture in which nobody overlaps', () => {
  let seed = 1
  const random = (below: number) => {
    seed = (seed * 48_271) % 2_147_483_647
    return seed % below
  }
  const shapes = [
    (_: number, size: number) => random(size),
    (i: number) => i - 1,
    (i: number) => i >> 3,
    (i: number) => i,
  ]
  for (const size of [1, 2, 3, 10, 100, 5000]) {
    for (const parentOf of shapes) {
      const sandboxes = Array.from({ length: size }, (_, i) => sandbox(`s${i}`, `s${parentOf(i, size)}`))
      const open = `s${random(size)}`
      const members = family(open, sandboxes, [])
      assert.equal(members.filter((member) => member.name === open).length, 1)
      assert.ok(members.filter((member) => member.kind !== 'more').length <= limits.members)
      for (const a of members) {
        assert.ok(members.every((b) => a === b || a.column !== b.column || Math.abs(a.row - b.row) >= 1))
      }
    }
  }
})
