import { render } from 'preact'
import { messageOf } from './data/failure.ts'
import { takeTicket } from './data/route.ts'
import { currentSession, signInWithTicket } from './data/session.ts'
import { App } from './views/app.tsx'
import { SignIn } from './views/signin.tsx'

async function start(ticket: string | null) {
  render(null, document.body)
  const refusal = ticket === null ? '' : await signInWithTicket(ticket).then(() => '', messageOf)
  const session = currentSession()
  render(session && !refusal ? <App user={session.user} /> : <SignIn refusal={refusal} />, document.body)
}

// A link that is pasted over an open console changes only the fragment, and loads nothing.
addEventListener('hashchange', () => {
  const ticket = takeTicket()
  if (ticket !== null) void start(ticket)
})
void start(takeTicket())
