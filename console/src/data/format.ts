// Numbers as people read them.

const spans: [unit: string, seconds: number][] = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
]

/** Gives a span of milliseconds in the largest unit that it has two of. */
export function span(ms: number): string {
  const seconds = Math.max(ms, 0) / 1000
  const [unit, size] = spans.find(([, size]) => seconds >= 2 * size) ?? ['s', 1]
  return `${Math.floor(seconds / size)}${unit}`
}

export function lease(end: number | undefined, now: number): string {
  if (end === undefined) return ''
  return end > now ? `${span(end - now)} left` : 'ended'
}

export function bytes(count: number | undefined): string {
  if (count === undefined) return ''
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4)
  const size = count / 1024 ** power
  return `${size.toFixed(power > 0 && size < 10 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`
}

export const cores = (count: number | undefined) => count?.toFixed(2) ?? ''

const decimal = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E']
const binary = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']

/** Reads a Kubernetes quantity, such as 250m or 64Mi. */
export function quantity(text: string): number {
  const suffix = /[a-zA-Z]*$/.exec(text)?.[0] ?? ''
  const scale = binary.includes(suffix) ? 1024 ** binary.indexOf(suffix) : 1000 ** (decimal.indexOf(suffix) - 3)
  return Number.parseFloat(text) * scale
}
