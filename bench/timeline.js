// `npm run bench:timeline -- [frames]`: opens, scrolls and filters a long recording in Chromium.
import { once } from 'node:events';
import { appendFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { findProgram } from '../test/support/programs.js';
import { call, opening } from '../test/timeline/support.js';
import { exitOnSignals, startNode, stopAll } from './processes.js';
import { scratchFolder } from './scratch.js';
import { peakMegabytes, startCpuClock } from './usage.js';

const calls = Number(process.argv[2] ?? 100_000) / 2;
const path = join(scratchFolder('timeline'), 'talk.jsonl');
const callOf = (id) => call('a', id, `order-${id}. ${'Two loaves and a pint of milk. '.repeat(3)}`);
writeFileSync(path, opening('a'));
for (let id = 1; id <= calls; id += 1_000)
  appendFileSync(path, Array.from({ length: Math.min(1_000, calls - id + 1) }, (_, at) => callOf(id + at)).join(''));

exitOnSignals();
const browser = await chromium.launch({
  executablePath: findProgram('chromium'),
  args: ['--disable-background-networking'],
});
const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
page.setDefaultTimeout(300_000);
const devtools = await page.context().newCDPSession(page);
await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
const metric = async (wanted) =>
  (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;

const { child } = startNode({
  args: [fileURLToPath(new URL('../bin/mcprig.js', import.meta.url)), 'ui', path, '--no-browser'],
});
const results = {};

/** Processor time says more than elapsed time on a busy machine. */
async function measure(name, work) {
  const [began, serverMs, pageSeconds] = [
    performance.now(),
    startCpuClock(child.pid, { alone: true }),
    await metric('TaskDuration'),
  ];
  await work();
  results[name] = {
    'elapsed ms': Math.round(performance.now() - began),
    'mcprig CPU ms': Math.round(serverMs()),
    'page CPU ms': Math.round(Math.max(0, (await metric('TaskDuration')) - pageSeconds) * 1_000),
  };
}

const shown = (text) =>
  page.waitForFunction((wanted) => document.querySelector('.split-list')?.textContent.includes(wanted), text);
const search = (text, outcome) =>
  page
    .getByRole('searchbox')
    .fill(text)
    .then(() => shown(outcome));

await measure('start, to the first rows', async () => {
  await page.goto(String((await once(child.stdout, 'data'))[0]).trim());
  await shown('tools/call');
});
await measure('then, to the last row', () => shown(`order-${calls}.`));
await measure('show a new call', () => {
  appendFileSync(path, callOf(calls + 1));
  return shown(`order-${calls + 1}.`);
});
await measure('scroll 3 rows a frame for 120 frames', () =>
  page.getByRole('listbox').evaluate(async (list) => {
    for (let frame = 0; frame < 120; frame++) {
      list.scrollTop -= 90;
      await new Promise(requestAnimationFrame);
    }
  }),
);
await measure('search for one row', () => search(`order-${calls - 7}.`, '1 matching row'));
await measure('search for none', () => search('absent', 'No frame matches'));
await measure('search for all, the first time', () => search('milk', `order-${calls + 1}.`));
await search('absent', 'No frame matches');
await measure('search for all, again', () => search('loaves', `order-${calls + 1}.`));
await search('', ' rows');
await measure('filter by kind', () =>
  page
    .getByRole('button', { name: 'Errors' })
    .click()
    .then(() => shown('No frame matches')),
);

console.table(results);
console.log(`${calls * 2} frames, ${Math.round(statSync(path).size / 2 ** 20)} MiB`);
console.log(`mcprig's peak memory: ${Math.round(peakMegabytes(child.pid))} MiB`);
console.log(`The page's heap: ${Math.round((await metric('JSHeapUsedSize')) / 2 ** 20)} MiB`);
await Promise.all([browser.close(), stopAll()]);
