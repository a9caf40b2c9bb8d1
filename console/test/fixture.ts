// What the browser tests share: a namespace, and pages that fail a test if they misbehave.
import assert from 'node:assert/strict'
import { after, afterEach } from 'node:test'
import type { BrowserContextOptions, Locator, Page } from 'playwright-core'
import { launch, run } from './browser.ts'

export const namespace = 'console'
export const paddock = (...args: string[]) => run('paddock', ['-n', namespace, ...args])
export const kubectl = (...args: string[]) => run('kubectl', ['-n', namespace, ...args])
export const apply = (object: object) =>
  run('kubectl', ['-n', namespace, 'apply', '-f-'], { input: JSON.stringify(object) })
export const inside = (sandbox: string, script: string) => paddock('exec', sandbox, '--', 'sh', '-c', script)

const [browser] = await Promise.all([launch(), kubectl('create', 'namespace', namespace)])
after(() => Promise.all([browser.close(), kubectl('delete', 'namespace', namespace, '--wait=false')]))

const faults: string[] = []
afterEach(() => assert.deepEqual(faults.splice(0), []))

/** Opens a link in a new profile. No page may throw, break its policy, leave its origin or put a credential in a URL. */
export async function open(link: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options })
  page.setDefaultTimeout(60_000)
  function check(address: string) {
    const { host, pathname, search } = new URL(address)
    if (host !== new URL(link).host) faults.push(`a request left the origin: ${address}`)
    if (/token|ticket=|session=/.test(search) || /[\w-]{60}/.test(pathname)) faults.push(`a credential in ${address}`)
  }
  page.on('request', (request) => check(request.url()))
  page.on('websocket', (socket) => check(socket.url()))
  page.on('pageerror', (error) => faults.push(String(error.stack)))
  page.on('console', (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()))
  await page.goto(link)
  return page
}

export const button = (within: Page | Locator, name: string) => within.getByRole('button', { name, exact: true })

/** Finds the row whose first cell is the name, once it has all of the texts. */
export function row(page: Page, name: string, ...texts: (string | RegExp)[]): Locator {
  const named = page
    .getByRole('row')
    .filter({ has: page.locator(':scope > :first-child').and(page.getByText(name, { exact: true })) })
  return texts.reduce<Locator>((found, hasText) => found.filter({ hasText }), named)
}

export const view = (page: Page, name: string) => page.getByRole('navigation').getByRole('link', { name }).click()

/** Presses a verb's button, and fills in and sends its form. */
export async function submit(page: Page, verb: string, fields: Record<string, string> = {}) {
  await button(page, verb).click()
  for (const [label, value] of Object.entries(fields)) await page.getByRole('dialog').getByLabel(label).fill(value)
  await page.getByRole('dialog').locator('[type=submit]').click()
}

/** Submits a verb that has to succeed. */
export async function carryOut(page: Page, verb: string, fields?: Record<string, string>) {
  await submit(page, verb, fields)
  await page.waitForFunction(() => !document.querySelector('dialog') || document.querySelector('dialog [role=alert]'))
  assert.deepEqual(await page.getByRole('alert').allTextContents(), [])
}

/** Types a command into the open sandbox's terminal, and waits for some of its output. */
export async function type(page: Page, command: string, output: string | RegExp) {
  await page.getByLabel('Terminal input').press('Control+u')
  await page.keyboard.insertText(command)
  await page.keyboard.press('Enter')
  await page.locator('.xterm-rows').filter({ hasText: output }).waitFor()
}
