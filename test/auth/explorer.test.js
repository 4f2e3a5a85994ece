// Signing in from `probe -i`.
import { beforeAll, describe, test } from 'vitest';
import { hasTmux, inTerminal } from '../probe/terminal.js';
import { serveHttp } from '../support/cli.js';
import { project } from '../support/project.js';
import { consent } from './person.js';
import { VAULT } from './support.js';

// The open template leads to resources that the lists hide.
const SHOP = `
  /** @auth optional */
  export default class {
    /** @resource shop://{id} */
    shelf(id: string) { return 'shelf ' + id; }
    /**
     * @resource shop://safe
     * @scope safe
     */
    safe() { return 'the jewels'; }
  }`;

let vault, shop;

function explore({ url }) {
  process.env.MCPRIG_HOME = project({}, 'home');
  const terminal = inTerminal(['probe', '-i', url, '--no-browser']);
  return { ...terminal, signIn: () => consent(/^http\S+/m.exec(terminal.screen())[0]) };
}

describe.skipIf(!hasTmux)('the explorer', () => {
  beforeAll(async () => {
    const paths = [VAULT, project({ 'shop.mcp.ts': SHOP })];
    [vault, shop] = await Promise.all(paths.map((path) => serveHttp(path, ['--local-issuer'])));
  });

  test('signs in before it opens, and its wire shows no token', async () => {
    const { shows, type, signIn } = explore(vault);
    await shows(/Paste that address/);
    await fetch(await signIn());
    await shows(/● connected\n Tools [1-9]/);
    await type('1/rotate\r', /Press Enter/);
    await type('Enter', /rotated/);
    await type('6/eyJ', /^(?![\s\S]*POST)[\s\S]*eyJ/);
  });

  test.each(['pasted', 'visited', 'given up'])('makes way for a sign-in that is %s', async (how) => {
    const { shows, type, signIn } = explore(shop);
    await shows(/Resources 1/);
    await type('2\rsafe\r\r', /^(?![\s\S]*● connected)[\s\S]*Paste that address/);
    if (how === 'given up') return type('C-c', /exit 130/);
    const callback = await signIn();
    await (how === 'pasted' ? type(`${callback}\n`, /● connected/) : fetch(callback));
    await shows(/the jewels/);
    await type('2', /shop:\/\/safe/);
    return type('q', /exit 0/);
  });
});
