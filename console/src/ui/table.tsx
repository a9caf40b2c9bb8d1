// A table that has only the rows in view in the page. It is one tab stop, and the arrows move within it.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active row
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid takes the keys for its rows
// biome-ignore-all lint/a11y/useSemanticElements: the rows of a table element cannot be placed freely
import type { ComponentChildren } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'

const rowHeight = 34
const spareRows = 6

export interface Column<R> {
  title: string
  /** A track of a CSS grid. */
  width: string
  numeric?: boolean
  cell(row: R): ComponentChildren
}

interface Props<R> {
  label: string
  columns: Column<R>[]
  rows: R[]
  /** What to say if there are no rows. */
  empty: string
  selected?: R
  onOpen(row: R): void
}

export function Table<R extends { uid: string }>({ label, columns, rows, empty, selected, onOpen }: Props<R>) {
  const id = useId()
  const grid = useRef<HTMLDivElement>(null)
  const [view, setView] = useState({ top: 0, height: 0 })
  const [activeUID, setActiveUID] = useState('')
  const measure = () => grid.current && setView({ top: grid.current.scrollTop, height: grid.current.clientHeight })
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure)
    if (grid.current) observer.observe(grid.current)
    return () => observer.disconnect()
  }, [])
  useLayoutEffect(() => {
    if (selected) activate(rows.indexOf(selected))
  }, [selected?.uid])

  const active = rows.findIndex((row) => row.uid === activeUID)
  const page = Math.ceil(view.height / rowHeight)
  const first = Math.max(Math.min(Math.floor(view.top / rowHeight), rows.length - page) - spareRows, 0)

  function activate(index: number) {
    const [row, box] = [rows[index], grid.current]
    if (!row || !box) return
    setActiveUID(row.uid)
    // The heading takes the height of one row.
    box.scrollTop = Math.min(Math.max(box.scrollTop, (index + 2) * rowHeight - box.clientHeight), index * rowHeight)
  }

  function onKeyDown(event: KeyboardEvent) {
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page - 2,
      PageUp: 2 - page,
      End: Infinity,
      Home: -Infinity,
    }
    const [step, row] = [steps[event.key], rows[Math.max(active, 0)]]
    if (step !== undefined) activate(Math.max(Math.min(active + step, rows.length - 1), 0))
    else if (event.key === 'Enter' && row) onOpen(row)
    else return
    event.preventDefault()
  }

  const layout = { height: `${rowHeight}px`, gridTemplateColumns: columns.map((column) => column.width).join(' ') }
  return (
    <div
      ref={grid}
      class="table"
      role="grid"
      tabIndex={0}
      aria-label={label}
      aria-rowcount={rows.length + 1}
      aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
      onScroll={measure}
      onKeyDown={onKeyDown}
    >
      <div role="row" class="heading" style={layout} aria-rowindex={1}>
        {columns.map(({ title, numeric }) => (
          <div role="columnheader" key={title} class={numeric ? 'numeric' : undefined}>
            {title}
          </div>
        ))}
      </div>
      <div role="rowgroup" style={{ height: `${rows.length * rowHeight}px`, paddingTop: `${first * rowHeight}px` }}>
        {rows.slice(first, first + page + 2 * spareRows).map((row, offset) => (
          <div
            role="row"
            key={row.uid}
            id={`${id}-${first + offset}`}
            class={first + offset === active ? 'active' : undefined}
            style={layout}
            aria-rowindex={first + offset + 2}
            aria-selected={row === selected}
            onClick={() => {
              setActiveUID(row.uid)
              onOpen(row)
            }}
          >
            {columns.map((column) => (
              <Cell key={column.title} numeric={column.numeric} content={column.cell(row)} />
            ))}
          </div>
        ))}
      </div>
      {rows.length === 0 && <p class="empty">{empty}</p>}
    </div>
  )
}

function Cell({ content, numeric }: { content: ComponentChildren; numeric?: boolean }) {
  return (
    <div
      role="gridcell"
      class={numeric ? 'numeric' : undefined}
      title={typeof content === 'string' ? content : undefined}
    >
      {content}
    </div>
  )
}
