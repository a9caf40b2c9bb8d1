// A live collection as a table, and the columns that most have.

import { useState } from 'preact/hooks'
import { hasStatus, messageOf } from '../data/failure.ts'
import { span } from '../data/format.ts'
import type { Row } from '../data/kube.ts'
import { type Live, useNow } from '../data/live.ts'
import { Facts } from './facts.tsx'
import { State } from './state.tsx'
import { type Column, Table } from './table.tsx'

export const nameColumn: Column<Row> = { title: 'Name', width: 'minmax(10rem, 2fr)', cell: (row) => row.name }

export const stateColumn: Column<{ state: string }> = {
  title: 'State',
  width: '8rem',
  cell: (row) => <State state={row.state} />,
}

export const textColumn = <R,>(title: string, cell: (row: R) => string, share = 1): Column<R> => ({
  title,
  width: `minmax(6rem, ${share}fr)`,
  cell,
})

export const numberColumn = <R,>(title: string, cell: (row: R) => string | number): Column<R> => ({
  title,
  width: '6rem',
  numeric: true,
  cell,
})

/** Says why something could not be read. */
export function Trouble({ what, error }: { what: string; error: unknown }) {
  if (!error) return null
  return (
    <p class="notice" role="status">
      <strong>{hasStatus(error, 403) ? `You may not list ${what}.` : `Cannot read ${what}.`}</strong> {messageOf(error)}
    </p>
  )
}

interface Props<R> {
  /** The plural, in lower case. */
  what: string
  live: Live<R>
  columns: Column<R>[]
  empty: string
  selected?: R
  /** Without it, opening a row shows its cells in full. */
  onOpen?(row: R): void
}

export function List<R extends Row>({ what, live, columns, empty, selected, onOpen }: Props<R>) {
  const now = useNow()
  const [shownUID, setShownUID] = useState('')
  const shown = live.rows.find((row) => row.uid === shownUID)
  const age = numberColumn<R>('Age', (row) => span(now - row.created))
  return (
    <>
      <Trouble what={what} error={live.error} />
      {(!live.error || live.rows.length > 0) && (
        <Table
          label={what}
          columns={[...columns, age]}
          rows={live.rows}
          empty={live.loading ? 'Loading…' : empty}
          selected={selected ?? shown}
          onOpen={onOpen ?? ((row) => setShownUID(row === shown ? '' : row.uid))}
        />
      )}
      {shown && <Facts facts={Object.fromEntries(columns.map((column) => [column.title, column.cell(shown)]))} />}
    </>
  )
}
