import { signInWithToken } from '../data/session.ts'
import { Alert, useAction } from '../ui/action.tsx'
import { Field, valuesOf } from '../ui/dialog.tsx'

/** SignIn is shown without a session. refusal says why a link did not work. */
export function SignIn({ refusal }: { refusal: string }) {
  const { busy, error, run } = useAction(refusal)
  return (
    <main class="signin">
      <form
        onSubmit={(event) => {
          event.preventDefault()
          void run(() => signInWithToken(valuesOf(event.currentTarget)('token')).then(() => location.reload()))
        }}
      >
        <h1 class="brand">Paddock</h1>
        <p>
          Run <code>paddock console</code> and open its link, or give a token that the cluster accepts.
        </p>
        <Field label="Bearer token" name="token" type="password" required />
        <Alert message={error} />
        <button type="submit" class="primary" aria-busy={busy}>
          Sign in
        </button>
      </form>
    </main>
  )
}
