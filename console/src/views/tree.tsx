// The picture of a sandbox's family.
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks'
import { family, gone, type Placed } from '../data/family.ts'
import { paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import { href } from '../data/route.ts'
import { type Sandbox, toSnapshot } from '../data/sandbox.ts'
import { Trouble } from '../ui/list.tsx'
import { tone } from '../ui/state.tsx'

const box = { width: 164, height: 40 }
const gap = { x: 40, y: 10 }
const margin = 4
const longestName = 19

const x = (member: Placed) => margin + member.column * (box.width + gap.x)
const y = (member: Placed) => margin + member.row * (box.height + gap.y)

/** Leaves out the middle, since names in one family differ at their ends. */
const shorten = (name: string) =>
  name.length > longestName ? `${name.slice(0, longestName - 8)}…${name.slice(-7)}` : name

function edge(from: Placed, to: Placed): string {
  const [x1, y1, x2, y2] = [x(from) + box.width, y(from) + box.height / 2, x(to), y(to) + box.height / 2]
  return `M${x1},${y1} C${x1 + gap.x / 2},${y1} ${x2 - gap.x / 2},${y2} ${x2},${y2}`
}

export function Tree({ namespace, name, sandboxes }: { namespace: string; name: string; sandboxes: Sandbox[] }) {
  const snapshots = useLive([paths.snapshots(namespace)], toSnapshot)
  const members = useMemo(() => family(name, sandboxes, snapshots.rows), [name, sandboxes, snapshots])
  const figure = useRef<HTMLElement>(null)
  useLayoutEffect(() => {
    figure.current?.querySelector('.open')?.scrollIntoView({ block: 'nearest', inline: 'nearest' })
  }, [snapshots.loading])
  return (
    <figure ref={figure} class="tree" aria-label="Family tree">
      <Trouble what="snapshots" error={snapshots.error} />
      {/* biome-ignore lint/a11y/noSvgWithoutTitle: the figure has the name, and each member a title */}
      <svg
        width={Math.max(...members.map(x)) + box.width + margin}
        height={Math.max(...members.map(y)) + box.height + margin}
      >
        {members.map((member) => member.parent && <path d={edge(member.parent, member)} />)}
        {members.map((member) => (
          <Member key={`${member.kind}/${member.name}`} member={member} open={name} />
        ))}
      </svg>
      {members.length === 1 && <figcaption>Its forks and snapshots will appear here.</figcaption>}
    </figure>
  )
}

function Member({ member, open }: { member: Placed; open: string }) {
  const { kind, name, state, parent } = member
  const at = `translate(${x(member)},${y(member)})`
  if (kind === 'more') {
    return (
      <text transform={at} class="caption" x={8} y={24}>
        {name}
      </text>
    )
  }
  const present = kind === 'sandbox' && state !== gone
  const classes = [kind, tone(state), state === gone && 'gone', present && name === open && 'open']
  const shape = (
    <g transform={at} class={classes.filter(Boolean).join(' ')}>
      <title>{`${kind} ${name}${parent ? `, from ${parent.name}` : ''}`}</title>
      <rect width={box.width} height={box.height} rx={kind === 'snapshot' ? box.height / 2 : 7} />
      {kind === 'snapshot' ? <polygon points="16,15 21,20 16,25 11,20" /> : <circle cx={16} cy={20} r={4} />}
      <text x={29} y={17}>
        {shorten(name)}
      </text>
      <text x={29} y={32} class="caption">
        {kind === 'snapshot' ? `Snapshot, ${state.toLowerCase()}` : state}
      </text>
    </g>
  )
  if (state === gone) return shape
  return <a href={href(present ? { sandbox: name } : { view: 'snapshots' })}>{shape}</a>
}
