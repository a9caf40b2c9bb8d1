import assert from 'node:assert/strict'
import { test } from 'node:test'
import { bytes, lease, quantity, span } from './format.ts'

test('spans', () => {
  assert.deepEqual([-5, 119_999, 120_000, 7_200_000, 172_800_000].map(span), ['0s', '119s', '2m', '2h', '2d'])
  assert.deepEqual([lease(undefined, 0), lease(3000, 0), lease(3000, 3000)], ['', '3s left', 'ended'])
})

test('bytes', () => {
  assert.deepEqual([undefined, 0, 1023, 1536, 64 << 20, 2 ** 50].map(bytes), [
    '',
    '0 B',
    '1023 B',
    '1.5 KiB',
    '64 MiB',
    '1024 TiB',
  ])
})

test('quantities', () => {
  const cases = {
    '0': 0,
    '2': 2,
    '250m': 0.25,
    '1500u': 0.0015,
    '5000000n': 0.005,
    '1k': 1e3,
    '12e3': 12e3,
    '1.5Ki': 1536,
    '2Gi': 2 ** 31,
  }
  for (const [text, want] of Object.entries(cases)) assert.ok(Math.abs(quantity(text) - want) < 1e-12, text)
})
