// Works out who descends from whom, and where each goes in a picture.
import type { Sandbox, Snapshot } from './sandbox.ts'

type Kind = 'sandbox' | 'snapshot'

export interface Member {
  /** "more" stands for the children that are left out. */
  kind: Kind | 'more'
  name: string
  state: string
}

export interface Placed extends Member {
  column: number
  /** Leaves have whole rows, and a parent is midway between its children. */
  row: number
  parent?: Placed
}

interface Kin extends Member {
  created: number
  parent?: Kin
  children: Kin[]
}

/** The state of a member that only its children tell of. */
export const gone = 'Gone'

export const limits = { ancestors: 20, children: 12, members: 120 }

type SandboxKin = Pick<Sandbox, 'name' | 'state' | 'created' | 'forkedFrom' | 'fromSnapshot'>
type SnapshotKin = Pick<Snapshot, 'name' | 'state' | 'created' | 'source' | 'named'>

/** Links everyone to their parent, and returns them by "kind/name". */
function relate(sandboxes: SandboxKin[], snapshots: SnapshotKin[]): Map<string, Kin> {
  const everyone = new Map<string, Kin>()
  const add = (key: string, kind: Kind, { name, state, created }: Pick<Kin, 'name' | 'state' | 'created'>) => {
    const kin: Kin = { kind, name, state, created, children: [] }
    everyone.set(key, kin)
    return kin
  }
  const claims: [child: Kin, kind: Kind, name: string][] = []
  for (const sandbox of sandboxes) {
    const kin = add(`sandbox/${sandbox.name}`, 'sandbox', sandbox)
    if (sandbox.forkedFrom) claims.push([kin, 'sandbox', sandbox.forkedFrom])
    else if (sandbox.fromSnapshot) claims.push([kin, 'snapshot', sandbox.fromSnapshot])
  }
  for (const snapshot of snapshots.filter(({ named }) => named)) {
    claims.push([add(`snapshot/${snapshot.name}`, 'snapshot', snapshot), 'sandbox', snapshot.source])
  }
  for (const [child, kind, name] of claims) {
    const [namesake, key] = [everyone.get(`${kind}/${name}`), `gone/${kind}/${name}`]
    // One that is younger than the child has only taken its parent's name.
    child.parent = namesake && namesake.created <= child.created ? namesake : everyone.get(key)
    child.parent ??= add(key, kind, { name, state: gone, created: 0 })
    child.parent.children.push(child)
  }
  return everyone
}

/** Chooses whom to draw: a sandbox and its ancestors, and then as many of their descendants as there is room for. */
function choose(sandbox: Kin): { root: Kin; chosen: Set<Kin> } {
  const chosen = new Set([sandbox])
  let root = sandbox
  // Anyone can write the annotations, so a line may be a circle.
  while (root.parent && !chosen.has(root.parent) && chosen.size <= limits.ancestors) {
    root = root.parent
    chosen.add(root)
  }
  for (const kin of chosen) {
    for (const child of kin.children.slice(0, limits.children)) {
      if (chosen.size < limits.members) chosen.add(child)
    }
  }
  return { root, chosen }
}

/** Lays out the family of the named sandbox, with parents before their children. */
export function family(name: string, sandboxes: SandboxKin[], snapshots: SnapshotKin[]): Placed[] {
  const sandbox = relate(sandboxes, snapshots).get(`sandbox/${name}`)
  if (!sandbox) return []
  const { root, chosen } = choose(sandbox)
  const placed: Placed[] = []
  let leaves = 0
  function place({ kind, name, state, children }: Kin, parent?: Placed): Placed {
    const self: Placed = { kind, name, state, parent, column: parent ? parent.column + 1 : 0, row: 0 }
    placed.push(self)
    const others = children.filter((child) => child !== root)
    const drawn = others.filter((child) => chosen.has(child))
    const left = others.length - drawn.length
    if (left > 0) drawn.push({ kind: 'more', name: `${left} more`, state: '', created: 0, children: [] })
    const rows = drawn.map((child) => place(child, self).row)
    self.row = rows.length ? (Math.min(...rows) + Math.max(...rows)) / 2 : leaves++
    return self
  }
  place(root)
  return placed
}
