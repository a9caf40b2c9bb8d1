import { useState } from 'preact/hooks'
import { messageOf } from '../data/failure.ts'

/** Runs one piece of work at a time, and keeps why the latest failed. */
export function useAction(firstError = '') {
  const [{ busy, error }, setState] = useState({ busy: false, error: firstError })
  async function run(work: () => Promise<unknown>) {
    if (busy) return
    setState({ busy: true, error: '' })
    setState({ busy: false, error: await work().then(() => '', messageOf) })
  }
  return { busy, error, run }
}

export function Alert({ message }: { message: string }) {
  if (!message) return null
  return (
    <p class="notice bad" role="alert">
      {message}
    </p>
  )
}
