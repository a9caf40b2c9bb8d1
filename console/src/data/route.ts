// The address's fragment says what is shown, so that reloading and the back button work.
import { useEffect, useState } from 'preact/hooks'

export interface Route {
  namespace: string
  view: string
  /** The open sandbox, or ''. */
  sandbox: string
}

function current(): Route {
  const fields = new URLSearchParams(location.hash.slice(1))
  return {
    namespace: fields.get('namespace') || 'default',
    view: fields.get('view') || 'sandboxes',
    sandbox: fields.get('sandbox') ?? '',
  }
}

/** Returns the link to a route. What it leaves out is the default, except that the namespace stays. */
export const href = (to: Partial<Route>) => `#${new URLSearchParams({ namespace: current().namespace, ...to })}`

export const go = (to: Partial<Route>) => location.assign(href(to))

export function useRoute(): Route {
  const [route, setRoute] = useState(current)
  useEffect(() => {
    const update = () => setRoute(current())
    addEventListener('hashchange', update)
    update()
    return () => removeEventListener('hashchange', update)
  }, [])
  return route
}

/** Takes the ticket of a link out of the address bar and the tab's history. */
export function takeTicket(): string | null {
  const ticket = new URLSearchParams(location.hash.slice(1)).get('ticket')
  if (ticket !== null) history.replaceState(null, '', href({}))
  return ticket
}
