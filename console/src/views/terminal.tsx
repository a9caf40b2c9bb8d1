import { FitAddon } from '@xterm/addon-fit'
import { Terminal } from '@xterm/xterm'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Sandbox } from '../data/sandbox.ts'
import { attach } from '../data/shell.ts'

interface Props {
  namespace: string
  sandbox: Sandbox
  shown: boolean
}

/** Shell starts when it is first shown, and lives on behind the other tabs. */
export function Shell(props: Props) {
  const [count, setCount] = useState(0)
  if (props.shown && count === 0) setCount(1)
  return count > 0 ? <Screen key={count} {...props} onRestart={() => setCount(count + 1)} /> : null
}

function Screen({ namespace, sandbox, shown, onRestart }: Props & { onRestart(): void }) {
  const screen = useRef<HTMLDivElement>(null)
  const restart = useRef<HTMLButtonElement>(null)
  const [ended, setEnded] = useState('')
  useLayoutEffect(() => {
    if (!screen.current) return
    const { fontFamily, color, backgroundColor } = getComputedStyle(screen.current)
    const terminal = new Terminal({
      fontFamily,
      fontSize: 13,
      lineHeight: 1.2,
      scrollback: 5000,
      theme: { foreground: color, background: backgroundColor },
      linkHandler: { activate() {} }, // Output is text, and opens no page.
    })
    const fit = new FitAddon()
    terminal.loadAddon(fit)
    terminal.open(screen.current)
    fit.fit()
    terminal.focus()
    terminal.attachCustomKeyEventHandler((event) => {
      const leaving = event.ctrlKey && event.key === ']'
      if (leaving) restart.current?.focus()
      return !leaving
    })
    const observer = new ResizeObserver(() => screen.current?.offsetParent && fit.fit())
    observer.observe(screen.current)
    const hangUp = attach(terminal, { namespace, ...sandbox }, setEnded)
    return () => {
      observer.disconnect()
      hangUp()
      terminal.dispose()
    }
  }, [])
  return (
    <div class="shell" hidden={!shown}>
      <div class="screen" ref={screen} />
      <footer>
        <span role="status">{ended || 'Ctrl+] takes the keyboard out of the terminal.'}</span>
        <button type="button" ref={restart} onClick={onRestart}>
          New shell
        </button>
      </footer>
    </div>
  )
}
