// Who is measured, and how each is started. A side has one method for each kind of work that it can do:
//   serve({ toolCount, port })  the command that serves the catalog, on stdio if there is no port
//   serveFetch({ port })        the same for its fetch handler, on Hono's adapter for Node
//   help                        the command that prints its help, and what that `prints`
//   probe(serverCommand)        the command that lists a stdio server, and where its output holds the list
//   load({ target, ... })       the command that calls `echo` for a time, and the counts in its output
//   diagnose(serverCommand)     the command that diagnoses a stdio server, and whether its output is right
//   conformance(url)            the commands that check a server in both eras, and `isDone(output)` for each
//   test({ server, texts })     the command that runs a test of `echo` for each text, and `passedIn(output)`
//   watch({ port })             the command that reloads on an edit, the file to edit, and source(answer expression)
//   serveStateful({ port })     the command that serves the tools of modules/stateful.mcp.ts, for its `statefulFeatures`
//   serveEvents({ port })       the same for modules/events.mcp.ts, if those features include 'events'
//   page({ url, port })         the command that serves a page for a server, its `linkIn(output)`, and `showTools(tab)`
//   toHttp, toStdio             the commands of a bridge: see bridges.js
// A command is { args, env?, cwd?, healthPath?, headers? } for Node.
import { execFileSync } from 'node:child_process';
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SUITE_ARGS } from '../test/official/suite-command.js';
import { mcprigBridge, peerBridges } from './bridges.js';
import { description, toolNames } from './catalog.js';
import { issueToken } from './issuer.js';
import { scratchFolder } from './scratch.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const everything = { transports: ['http', 'stdio'], eras: ['modern', 'legacy'] };

const serveScript =
  (file) =>
  ({ toolCount, port }) => ({
    args: [here(`peers/${file}`), String(toolCount), ...(port ? [String(port)] : [])],
    env: { NODE_ENV: 'production' },
  });

const withGc = (command) => ({ ...command, args: ['--expose-gc', ...command.args] });

export const floor = {
  id: 'floor',
  label: 'Floor',
  ...everything,
  serve: serveScript('floor.js'),
  help: { args: ['--eval', '0'], prints: /^$/ },
  probe: (server) => ({ args: [here('peers/floor-probe.js'), ...server], listIn: (output) => output.result }),
};

const inspector = (target, flags) => ({
  args: [
    here('node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js'),
    ...['--cli', ...target, ...flags, '--format', 'json', '--quiet'],
  ],
  // Keeps it away from the system's keychain.
  env: { MCP_INSPECTOR_SECRET_STORE: 'memory' },
});

/** Runs in the page, since a click by Playwright would first wait for animations to end. */
function clickToolsTab() {
  const tab = document.querySelector('input[type=radio][value=Tools]');
  tab?.click();
  return tab?.checked;
}

/** Writes the files into a new scratch folder, and returns the folder. */
function projectWith(name, files) {
  const folder = scratchFolder(name);
  for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
  return folder;
}

const vitestFile = ([command, ...args], texts) => `import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, expect, test } from 'vitest';

const client = new Client({ name: 'bench', version: '1' });
beforeAll(() => client.connect(new StdioClientTransport(${JSON.stringify({ command, args })})));
afterAll(() => client.close());
test.each(${JSON.stringify(texts)})('echoes %s', async (text) => {
  expect((await client.callTool({ name: 'echo', arguments: { text } })).content[0].text).toBe(text);
});
`;

const aegisTest = (text, id) => `  - it: echoes ${text}
    request: { jsonrpc: "2.0", id: "${id}", method: tools/call, params: { name: echo, arguments: { text: ${text} } } }
    expect: { response: { jsonrpc: "2.0", id: "${id}", result: { content: [{ type: text, text: ${text} }], resultType: complete } } }
`;

const mcprigTest = (text) => `  - name: echoes ${text}
    call: echo
    args: { text: ${text} }
    expect: { text: ${text} }
`;

const peers = [
  ...peerBridges,
  {
    id: 'vitest',
    label: 'Vitest with the SDK client',
    test({ server, texts }) {
      const cwd = projectWith('vitest', { 'echo.test.mjs': vitestFile(server, texts) });
      symlinkSync(here('node_modules'), join(cwd, 'node_modules'), 'junction');
      return {
        args: [here('node_modules/vitest/vitest.mjs'), 'run'],
        cwd,
        env: { NO_COLOR: '1' },
        passedIn: (output) => Number(/Tests +(\d+) passed/.exec(output)?.[1]),
      };
    },
  },
  {
    id: 'aegis',
    label: 'mcp-aegis',
    test: ({ server: [command, ...args], texts }) => ({
      args: [here('node_modules/mcp-aegis/bin/aegis.js'), 'echo.test.mcp.yml'],
      cwd: projectWith('aegis', {
        'aegis.config.json': JSON.stringify({ name: 'bench', command, args }),
        'echo.test.mcp.yml': `description: echo\ntests:\n${texts.map(aegisTest).join('')}`,
      }),
      passedIn: (output) => Number(/(\d+) passed/.exec(output)?.[1]),
    }),
  },
  {
    id: 'sdk2',
    label: 'SDK 2',
    ...everything,
    serve: serveScript('sdk2.js'),
    serveFetch: serveScript('sdk2.js'),
    statefulFeatures: ['questions', 'listen', 'events'],
    serveEvents: ({ port }) => serveScript('sdk2-events.js')({ toolCount: 1, port }),
    serveStateful: ({ port }) => withGc(serveScript('sdk2-stateful.js')({ toolCount: 1, port })),
  },
  { id: 'sdk1', label: 'SDK 1', ...everything, eras: ['legacy'], serve: serveScript('sdk1.js') },
  { id: 'mcp-lite', label: 'mcp-lite', transports: ['http'], eras: ['legacy'], serve: serveScript('mcp-lite.js') },
  { id: 'tmcp', label: 'tmcp', ...everything, serve: serveScript('tmcp.js'), serveFetch: serveScript('tmcp.js') },
  {
    id: 'inspector',
    label: 'Inspector',
    probe: (server) => ({
      ...inspector(server, ['--method', 'tools/list']),
      listIn: (output) => output.result,
    }),
    load: ({ url, server, seconds, inFlight }) => ({
      ...inspector(url ? [url, '--transport', 'http'] : server, [
        ...['--method', 'tools/call', '--tool-name', 'echo', '--tool-arg', 'text=Hello'],
        ...['--load', '--load-duration', String(seconds), '--load-concurrency', String(inFlight)],
      ]),
      countsIn: ({ result }) => ({ calls: result.requests, succeeded: result.ok }),
    }),
  },
  {
    id: 'inspector-web',
    label: "Inspector's page",
    page: ({ url, port }) => ({
      args: [here('node_modules/inspector-web/clients/launcher/build/index.js'), '--web'],
      env: {
        CLIENT_PORT: String(port),
        MCP_SANDBOX_PORT: '0',
        MCP_APP_ORIGIN_PORT: '0',
        MCP_AUTO_OPEN_ENABLED: 'false',
        MCP_INSPECTOR_SECRET_STORE: 'memory',
      },
      // Its quickest way: a link that connects with no click.
      linkIn(output) {
        const [link, token] = /http:\S+TOKEN=(\w+)(?=\s)/.exec(output) ?? [];
        return link && `${link}&${new URLSearchParams({ serverUrl: url, autoConnect: token })}`;
      },
      showTools: (tab) => tab.waitForFunction(clickToolsTab, undefined, { polling: 5 }),
    }),
  },
  {
    id: 'suite',
    label: 'Official suite',
    conformance: (url) =>
      ['2025-11-25', '2026-07-28'].map((revision) => ({
        args: [...SUITE_ARGS, 'server', '--url', url, '--requirements', revision],
        // It wants fixture tools that an ordinary server lacks, so many of its scenarios fail, and fail early.
        isDone: (output) => /\d+ passed/.test(output),
      })),
  },
  {
    id: 'mcp-use',
    label: 'mcp-use',
    watch({ port }) {
      const project = scratchFolder('mcp-use-watch');
      writeFileSync(join(project, 'package.json'), '{ "name": "bench", "type": "module" }');
      symlinkSync(here('node_modules'), join(project, 'node_modules'), 'junction');
      return {
        args: [
          here('node_modules/mcp-use/dist/bin.js'),
          ...['dev', '--host', '127.0.0.1', '--port', String(port), '--no-open', '--no-inspector'],
        ],
        env: { MCP_USE_ANONYMIZED_TELEMETRY: 'false' },
        cwd: project,
        file: join(project, 'index.ts'),
        source: mcpUseEntry,
      };
    },
  },
];

function mcpUseEntry(answer) {
  return `import { MCPServer } from 'mcp-use';
import { z } from 'zod';

const server = new MCPServer({ name: 'bench', version: '1.0.0', logging: { enabled: false } });
server.tool(
  { name: 'echo', description: '${description}', inputSchema: z.object({ text: z.string() }) },
  async (params) => ({ content: [{ type: 'text', text: ${answer} }] }),
);
export default server;
`;
}

function mcprigModule(answer, toolCount = 1) {
  const methods = toolNames(toolCount).map(
    (name) => `  /** ${description} */
  async ${name}(params: { text: string }): Promise<string> {
    return ${answer};
  }
`,
  );
  return `export default class Bench {\n${methods.join('\n')}}\n`;
}

export const mcprigBin = here('../bin/mcprig.js');

const mcprigServe = (folder, port, ...flags) => ({
  args: [mcprigBin, 'serve', folder, ...(port ? ['--http', `127.0.0.1:${port}`] : []), ...flags],
  healthPath: '/health',
});

export const mcprig = {
  id: 'mcprig',
  label: 'mcprig',
  page: ({ url, port }) => ({
    args: [mcprigBin, 'ui', url, '--port', String(port), '--no-browser'],
    linkIn: (output) => /^http\S+(?=\n)/.exec(output)?.[0],
  }),
  ...everything,
  ...mcprigBridge,
  keepsCache: true,
  help: { args: [mcprigBin, '--help'], prints: /^Usage: mcprig/ },
  serve({ toolCount, port }) {
    const folder = scratchFolder(`mcprig-${toolCount}-tools`);
    const file = join(folder, 'bench.mcp.ts');
    // Written once, so that a warm start finds the file untouched.
    if (!existsSync(file)) writeFileSync(file, mcprigModule('params.text', toolCount));
    return mcprigServe(folder, port);
  },
  serveFetch: serveScript('mcprig-fetch.js'),
  statefulFeatures: ['questions', 'listen', 'sessions', 'tasks', 'events'],
  serveEvents: ({ port }) => mcprigServe(here('modules/events.mcp.ts'), port),
  serveStateful: ({ port }) => withGc(mcprigServe(here('modules/stateful.mcp.ts'), port)),
  serveCpuBound: (port, ...flags) => mcprigServe(here('modules/cpu.mcp.ts'), port, ...flags),
  probe: (server) => ({ args: [mcprigBin, 'probe', '--json', '--', ...server], listIn: (output) => output }),
  load: ({ url, server, seconds, inFlight }) => ({
    args: [
      ...[mcprigBin, 'probe', '--json', '--era', 'legacy', '--call', 'echo', '--arg', 'text=Hello'],
      ...['--load', `${seconds}s`, '--concurrency', String(inFlight), ...(url ? [url] : ['--', ...server])],
    ],
    countsIn: (output) => output,
  }),
  test: ({ server, texts }) => ({
    args: [mcprigBin, 'test', '--', ...server],
    cwd: projectWith('mcprig-test', { 'echo.mcptest.yaml': `tests:\n${texts.map(mcprigTest).join('')}` }),
    passedIn: (output) => Number(/OK: (\d+) passed/.exec(output)?.[1]),
  }),
  diagnose: (server) => ({
    args: [mcprigBin, 'doctor', 'mcp', '--json', '--', ...server],
    accepts: ({ ok, sections }, toolCount) => ok && sections[1].data.counts.tools === toolCount,
  }),
  conformance: (url) => [
    {
      args: [mcprigBin, 'conformance', url, '--all-revisions', '--allow-calls', 'all', '--json'],
      isDone: (output) => JSON.parse(output).ok && JSON.parse(output).summary.pass > 0,
    },
  ],
  watch({ port }) {
    const folder = scratchFolder('mcprig-watch');
    return { ...mcprigServe(folder, port, '--watch'), file: join(folder, 'bench.mcp.ts'), source: mcprigModule };
  },
};

/** The same server behind an issuer, with a scope on its tool. Only the row that names it measures it. */
export const mcprigWithToken = {
  id: 'with-token',
  label: 'mcprig, with a token',
  keepsCache: true,
  async serve({ port }) {
    const folder = scratchFolder('mcprig-with-token');
    writeFileSync(join(folder, 'bench.mcp.ts'), `/** @scope echo */\n${mcprigModule('params.text')}`);
    const { issuer, token } = await issueToken(`http://127.0.0.1:${port}/mcp`);
    return { ...mcprigServe(folder, port, '--issuer', issuer), headers: { Authorization: `Bearer ${token}` } };
  },
};

export const mcprigPacked = {
  id: 'packed',
  label: 'mcprig, packed',
  keepsCache: true,
  serve({ toolCount }) {
    const server = join(scratchFolder(`mcprig-packed-${toolCount}-tools`), 'server.mjs');
    if (!existsSync(server)) {
      const [, , folder] = mcprig.serve({ toolCount }).args;
      const env = { ...process.env, MCPRIG_HOME: scratchFolder('mcprig-pack-home') };
      execFileSync(process.execPath, [mcprigBin, 'pack', folder, '-o', dirname(server)], { env });
    }
    return { args: [server] };
  },
};

export const sides = [floor, ...peers, mcprig, mcprigWithToken, mcprigPacked];

export const isPeer = (side) => peers.includes(side);
