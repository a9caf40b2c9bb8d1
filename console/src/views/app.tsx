// The frame around every view.
import type { FunctionComponent } from 'preact'
import { identity, paths } from '../data/kube.ts'
import { useLive } from '../data/live.ts'
import { go, href, type Route, useRoute } from '../data/route.ts'
import { signOut } from '../data/session.ts'
import { valuesOf } from '../ui/dialog.tsx'
import { Apps } from './apps.tsx'
import { Environments } from './environments.tsx'
import { Nodes } from './nodes.tsx'
import { Pools } from './pools.tsx'
import { Sandboxes } from './sandboxes.tsx'
import { Snapshots } from './snapshots.tsx'

const views: [title: string, View: FunctionComponent<Route>][] = [
  ['Sandboxes', Sandboxes],
  ['Snapshots', Snapshots],
  ['Pools', Pools],
  ['Environments', Environments],
  ['Apps', Apps],
  ['Nodes', Nodes],
]

export function App({ user }: { user: string }) {
  const route = useRoute()
  const Current = views.find(([title]) => title.toLowerCase() === route.view)?.[1] ?? Sandboxes
  return (
    <>
      <aside>
        <div class="brand">Paddock</div>
        <NamespacePicker {...route} />
        <nav aria-label="Views">
          {views.map(([title, View]) => (
            <a
              key={title}
              href={href({ view: title.toLowerCase() })}
              aria-current={View === Current ? 'page' : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <footer>
          <span title={user}>{user}</span>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </footer>
      </aside>
      <main>
        <Current key={route.namespace} {...route} />
      </main>
    </>
  )
}

/** NamespacePicker offers the namespaces to a user who may list them, and lets any other type one. */
function NamespacePicker({ namespace, view }: Route) {
  const { rows, error } = useLive([paths.namespaces], identity)
  const names = new Set([...rows.map((row) => row.name), namespace])
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault()
        go({ namespace: valuesOf(event.currentTarget)('namespace'), view })
      }}
    >
      <label for="namespace">Namespace</label>
      {error && rows.length === 0 ? (
        <input id="namespace" name="namespace" key={namespace} defaultValue={namespace} required />
      ) : (
        <select
          id="namespace"
          name="namespace"
          value={namespace}
          onChange={(event) => event.currentTarget.form?.requestSubmit()}
        >
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </form>
  )
}
