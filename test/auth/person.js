// A person with a browser, as far as the tests need one.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cli, startCli } from '../support/cli.js';
import { newHome } from '../support/project.js';

/** Follows an issuer's redirects and fills in the local issuer's form. Returns the callback URL, not yet visited. */
export async function consent(page, { name = 'ann', withhold = [], deny = false } = {}) {
  const cookies = new Map();
  let url = new URL(page);
  let form;
  while (url.origin === new URL(page).origin && url.pathname !== '/callback') {
    const headers = { cookie: [...cookies.values()].join('; ') };
    const response = await fetch(url, { redirect: 'manual', headers, method: form ? 'POST' : 'GET', body: form });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const html = await response.text();
    if (response.status >= 400) throw new Error(`${url.pathname} answered ${response.status}: ${html}`);
    const scopes = [...html.matchAll(/name="scope" value="([^"]+)"/g)].map(([, scope]) => ['scope', scope]);
    const fields = [[deny ? 'deny' : 'name', name], ...scopes.filter(([, scope]) => !withhold.includes(scope))];
    form = response.status === 200 ? new URLSearchParams(fields) : undefined;
    url = new URL(response.headers.get('location') ?? url, url);
  }
  return url;
}

/** A user with a home of their own. */
export function user(variables = {}) {
  const env = { MCPRIG_HOME: newHome(), ...variables };
  const folder = join(env.MCPRIG_HOME, 'credentials');
  const file = () => join(folder, readdirSync(folder)[0]);
  const read = () => JSON.parse(readFileSync(file(), 'utf8'));

  async function startLogin(url, flags = []) {
    const running = startCli(['login', url, '--no-browser', '--json', ...flags], { env });
    const [, page] = await running.logged(/^(http\S+)\n/m);
    const result = async () => ({
      code: await running.exited,
      json: JSON.parse(running.stdout),
      stderr: running.stderr,
    });
    return { page: new URL(page), paste: (text) => running.child.stdin.write(`${text}\n`), result };
  }

  return {
    env,
    folder,
    file,
    stored: () => read().signIns[0],
    run: (...args) => cli([...args, '--json'], { env }),
    startLogin,
    async login(url, flags, choices) {
      const { page, result } = await startLogin(url, flags);
      await fetch(await consent(page, choices));
      return { page, ...(await result()) };
    },
    /** Changes the stored tokens, as time or a mishap would. */
    editTokens(changes) {
      const contents = read();
      Object.assign(contents.signIns[0].tokens, changes);
      writeFileSync(file(), JSON.stringify(contents));
    },
  };
}

export const EXPIRED = { expiresAt: 1, renewAt: 1 };
