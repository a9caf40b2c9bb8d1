import type { ComponentChildren, ComponentProps } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { messageOf } from '../data/failure.ts'
import { Alert, useAction } from './action.tsx'

/** Returns a form's value of that name, or ''. */
export type Values = (name: string) => string

export function valuesOf(form: HTMLFormElement): Values {
  const data = new FormData(form)
  return (name) => String(data.get(name) ?? '').trim()
}

interface Props {
  title: string
  verb: string
  danger?: boolean
  children: ComponentChildren
  onSubmit(values: Values): Promise<unknown>
  onClose(): void
}

/** Dialog is a modal form. It closes when its work succeeds, and otherwise says why that failed. */
export function Dialog({ title, verb, danger, children, onSubmit, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null)
  const { busy, error, run } = useAction()
  const close = () => dialog.current?.close()
  function fail(error: unknown) {
    if (!dialog.current?.open) alert(`${title}: ${messageOf(error)}`) // The work goes on after the form is closed.
    throw error
  }
  useLayoutEffect(() => dialog.current?.showModal(), [])
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          void run(() => onSubmit(valuesOf(event.currentTarget)).then(close, fail))
        }}
      >
        <h2>{title}</h2>
        {children}
        <Alert message={error} />
        <footer>
          <button type="button" onClick={close}>
            {busy ? 'Close' : 'Cancel'}
          </button>
          <button type="submit" class={danger ? 'primary danger' : 'primary'} aria-busy={busy}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  )
}

export function Field({ label, ...input }: { label: string } & ComponentProps<'input'>) {
  return (
    <label>
      {label}
      <input autocomplete="off" spellcheck={false} {...input} />
    </label>
  )
}
