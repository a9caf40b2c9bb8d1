import assert from 'node:assert/strict'
import { after, before, test } from 'node:test'
import { NotFoundError, Sandbox, TimeoutError } from '@e2b/code-interpreter'
import { eventually } from './helpers.mjs'

let box
before(async () => {
  box = await Sandbox.create({ envs: { GREETING: 'hello' }, timeoutMs: 600_000 })
})
after(() => box.kill())

/** Runs a cell that must succeed. */
async function run(code, options, sandbox = box) {
  const execution = await sandbox.runCode(code, options)
  assert.equal(execution.error, undefined)
  return execution
}
const value = async (...args) => (await run(...args)).text
const stdout = async (...args) => (await run(...args)).logs.stdout.join('')
const bash = { language: 'bash' }

test('nothing runs before the first cell', async () => {
  await assert.rejects(box.commands.run('pgrep python'), { exitCode: 1 })
  assert.deepEqual(await box.listCodeContexts(), [{ id: 'python', language: 'python', cwd: '/home/user' }])
})

test('cells share an IPython kernel, of the default user', async () => {
  await box.files.write('json.py', 'raise SystemExit("the kernel imported a file of the user")')
  assert.equal((await run('x = 20')).executionCount, 1)
  await box.files.remove('json.py')
  assert.equal(await value('import asyncio, getpass, os\nawait asyncio.sleep(0)\nx + 1'), '21')
  assert.equal(await value('type(get_ipython().kernel).__name__'), 'IPythonKernel')
  assert.equal(
    await value('" ".join([getpass.getuser(), os.getcwd(), os.environ["GREETING"]])'),
    'user /home/user hello',
  )
  await box.files.write('mine.py', 'answer = 42')
  assert.equal(await value('import mine; mine.answer'), '42')
})

test('output is streamed whole', async () => {
  const { logs } = await run('import sys\nprint("é\\n"); print("oops", file=sys.stderr)\n!echo shell')
  assert.deepEqual([logs.stdout.join(''), logs.stderr.join('')], ['é\n\nshell\r\n', 'oops\n'])
  assert.equal((await stdout('for _ in range(2000): print("x" * 999, flush=True)')).length, 2_000_000)
  const waits = 'import time\nprint("ask", flush=True)\nwhile not os.path.exists("answer"): time.sleep(0.01)'
  await run(waits, { onStdout: () => box.files.write('answer', '') })
})

test('errors have a name, a value and a plain traceback', async () => {
  const { error } = await box.runCode('def f(): return 1 / 0\nf()')
  assert.deepEqual([error.name, error.value], ['ZeroDivisionError', 'division by zero'])
  assert.match(error.traceback, /def f\(\): return 1 ?\/ ?0/)
  assert.equal((await box.runCode('input()')).error.name, 'StdinNotImplementedError')
  assert.equal((await box.runCode('exit()')).error.name, 'SystemExit')
})

test('results are rich', async () => {
  const [chart] = (await run('import matplotlib.pyplot as plt\nplt.plot([1, 4, 9]); plt.title("squares"); plt.show()'))
    .results
  assert.equal(Buffer.from(chart.png, 'base64').toString('latin1', 1, 4), 'PNG')
  await run('plt.plot([1]); plt.savefig("chart.pdf"); plt.savefig("chart.svg"); plt.close()')
  const [table] = (await run('import pandas as pd\npd.DataFrame({"a": [1.5, None]})')).results
  assert.deepEqual([table.isMainResult, table.data], [true, { a: [1.5, null] }])
  assert.match(table.html, /<table/)
  assert.deepEqual((await run('{"a": [1]}')).results[0].json, { a: [1] })
  assert.equal((await run('[float("nan"), object]')).results[0].json, undefined)
  const [shown] = (await run('from IPython.display import Markdown\ndisplay(Markdown("# Hi"))')).results
  assert.deepEqual([shown.isMainResult, shown.markdown], [false, '# Hi'])
})

test('envs hold for one cell', async () => {
  const envs = { GREETING: `it's "$(bye)"`, EXTRA: '1' }
  const python = 'print(os.environ["GREETING"], os.environ.get("EXTRA", "unset"))'
  for (const [code, options] of [[python], ['echo "$GREETING" "$(printenv EXTRA || echo unset)"', bash]]) {
    assert.equal(await stdout(code, { ...options, envs }), `it's "$(bye)" 1\n`)
    assert.equal(await stdout(code, options), 'hello unset\n')
  }
})

test('bash keeps its state', async () => {
  await run('declare n=3; twice() { echo "$1$1"; }; cd /tmp; sleep 600 &', bash)
  assert.equal(await stdout('cat; twice $n; printf %s "$PWD"', bash), '33\n/tmp')
  const { error, logs } = await box.runCode('echo bad >&2; (exit 7)', bash)
  assert.deepEqual([error.name, error.value, logs.stderr.join('')], ['ExitStatus', '7', 'bad\n'])
  assert.equal((await stdout('head -c 3000000 /dev/zero | tr "\\0" x', bash)).length, 3_000_000)
})

test('a caller that gives up interrupts its cell, and loses no variable', async () => {
  for (const [code, options] of [['while True: pass'], ['while :; do sleep 100; done', bash]]) {
    await assert.rejects(box.runCode(code, { ...options, timeoutMs: 300 }), TimeoutError)
  }
  assert.equal(await value('x'), '20')
  assert.equal(await stdout('echo $n', bash), '3\n')
})

test('an interrupt reaches what its cell has started in other groups, and spares the work of earlier cells', async () => {
  await run('import subprocess; server = subprocess.Popen(["timeout", "900", "sleep", "1000"])')
  for (const [code, options] of [
    ['subprocess.run("timeout 900 sleep 2000; true", shell=True)'],
    ['timeout 900 sleep 2000', bash],
  ]) {
    await assert.rejects(box.runCode(code, { ...options, timeoutMs: 1000 }), TimeoutError)
    await eventually(() => assert.rejects(box.commands.run('pgrep -fx "sleep 2000"'), { exitCode: 1 }))
  }
  assert.equal(await value('server.poll() is None'), 'True')
})

test('cells that come together take turns', async () => {
  const numbers = ['0', '1', '2', '3', '4', '5']
  assert.deepEqual(await Promise.all(numbers.map((n) => value(`y = ${n}; time.sleep(0.01); y`))), numbers)
})

test('contexts are apart, and can be restarted and removed', async () => {
  const context = await box.createCodeContext({ cwd: '/tmp' })
  assert.deepEqual((await box.listCodeContexts()).at(-1), { id: context.id, language: 'python', cwd: '/tmp' })
  assert.equal(await value('import os; z = 1; (os.getcwd(), "x" in dir())', { context }), "('/tmp', False)")
  const stuck = await box.runCode('print(flush=True)\nwhile True: pass', {
    context,
    onStdout: () => box.restartCodeContext(context),
  })
  assert.equal(stuck.error.name, 'ContextEnded')
  assert.equal((await box.runCode('z', { context })).error.name, 'NameError')
  await box.removeCodeContext(context)
  await assert.rejects(box.runCode('1', { context }), NotFoundError)
  await assert.rejects(box.createCodeContext({ cwd: '/nowhere' }), /400.*not a directory/)
  await assert.rejects(box.runCode('1', { language: 'r' }), /501.*python and bash/)
})

test('a context that ends says so, and starts afresh', async () => {
  const context = await box.createCodeContext(bash)
  assert.match((await box.runCode('sleep 600 & exit 3', { context })).error.value, /lost its variables.*status 3/)
  assert.equal(await stdout('echo again', { context }), 'again\n')
})

test('variables survive pause and fork, and each fork has its own random', async () => {
  await run('import random; random.seed(1)')
  await box.pause()
  await box.connect()
  assert.equal(await value('x, random.random() == random.Random(1).random()'), '(20, True)')
  const forks = await box.fork({ count: 2, timeoutMs: 120_000 })
  const draws = new Set()
  for (const each of [box, ...forks]) {
    assert.equal(await value('x += 1; x', {}, each), '21')
    assert.equal(await stdout('echo $n', bash, each), '3\n')
    draws.add(await value('random.random()', {}, each))
  }
  assert.equal(draws.size, 3)
  await Promise.all(forks.map((fork) => fork.kill()))
})

test('without IPython the error says what to install', async (t) => {
  const bare = await Sandbox.create('base')
  t.after(() => bare.kill())
  await bare.commands.run('mv /usr/lib/python3/dist-packages/ipykernel /tmp', { user: 'root' })
  await assert.rejects(bare.runCode('1'), /pip install ipykernel/)
  assert.equal(await stdout('echo fine', bash, bare), 'fine\n')
})
