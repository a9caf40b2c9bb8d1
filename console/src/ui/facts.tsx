import { type ComponentChildren, Fragment } from 'preact'

/** Facts lists terms with their values, and leaves out those that are empty. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl>
      {Object.entries(facts)
        .filter(([, value]) => value !== '')
        .map(([term, value]) => (
          <Fragment key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  )
}
