// Times the console for the benchmark, which writes the name of a trial a line and reads its milliseconds.
import { createInterface } from 'node:readline'
import { launch, run } from './browser.ts'

const browser = await launch()
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } })
await page.goto(await run('paddock', ['console']))
await page.getByRole('grid').waitFor()

const loaded = 'output[aria-busy=false]'

/** Loads the page, and returns the time to the frame that first has the selector. */
async function load(selector: string): Promise<number> {
  await page.reload({ waitUntil: 'commit' })
  const time = await page.waitForFunction((selector) => document.querySelector(selector) && performance.now(), selector)
  await page.waitForSelector(loaded)
  return Number(await time.jsonValue())
}

/** Changes the filter, and returns the time to the end of the next frame. */
function filter(input: HTMLInputElement): Promise<number> {
  const start = performance.now()
  input.value = input.value ? '' : 'suspended 7'
  input.dispatchEvent(new Event('input'))
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start))))
}

const trials: Record<string, () => Promise<number>> = {
  'First rows': () => load('[role=gridcell]'),
  'Whole list': () => load(loaded),
  Filter: () => page.getByLabel('Filter').evaluate(filter),
}

for await (const name of createInterface({ input: process.stdin })) console.log(await trials[name]?.())
await browser.close()
