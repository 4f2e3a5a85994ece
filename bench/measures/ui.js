import { chromium } from 'playwright-core';
import { findProgram } from '../../test/support/programs.js';
import { toolNames } from '../catalog.js';
import { startNode } from '../processes.js';
import { freePort, untilListening } from '../servers.js';
import { floor } from '../sides.js';

const OFFLINE = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-gpu'];

const linkOf = (running, linkIn) =>
  new Promise((resolve, reject) => {
    let output = '';
    running.child.stdout.on('data', (chunk) => {
      output += chunk;
      const link = linkIn(output);
      if (link) resolve(link);
    });
    running.ended.then(() => reject(running.exitError()));
  });

/** Runs in the page. */
function showsAll(names) {
  // biome-ignore lint/performance/useDomNodeTextContent: only rendered text counts
  const words = document.body?.innerText.split(/\s+/) ?? [];
  return names.every((name) => words.includes(name));
}

/** From the start of the command until a tab that was already open shows every tool of the floor's HTTP server. */
export const toolsOnScreen = ({ toolCount }) => ({
  unit: 'time',
  rounds: 7,
  appliesTo: (side) => side.page,
  async open(side) {
    const executablePath = findProgram('chromium');
    if (!executablePath) throw new Error('needs chromium');
    const serverPort = await freePort();
    await untilListening(startNode(floor.serve({ toolCount, port: serverPort })), serverPort);

    async function sample() {
      const command = side.page({ url: `http://127.0.0.1:${serverPort}/mcp`, port: await freePort() });
      const browser = await chromium.launch({ executablePath, args: OFFLINE });
      let running;
      try {
        const tab = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
        const start = performance.now();
        running = startNode(command);
        await tab.goto(await linkOf(running, command.linkIn), { waitUntil: 'commit' });
        await command.showTools?.(tab);
        await tab.waitForFunction(showsAll, toolNames(toolCount), { polling: 5 });
        return performance.now() - start;
      } finally {
        await Promise.all([browser.close(), running?.stop()]);
      }
    }

    await sample();
    return { sample };
  },
});
