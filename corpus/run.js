// `npm run corpus`: runs doctor and conformance on real servers, and compares their findings with the judgements.
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { here, installServers, ROOT } from './install.js';
import { foundOnlyThroughProxy, problemsIn, staleJudgements } from './judge.js';
import { page } from './page.js';
import { runIsolated, savedRuns, saveRuns } from './reports.js';
import { SERVERS, SETUPS } from './servers.js';

const usage = `Usage: npm run corpus -- [server]... [--saved] [--docs | --proxy] [--cli FILE] [--reports FOLDER]

  --saved    judge the reports that earlier runs saved, and start no server
  --docs     rewrite docs/corpus.md from the saved reports on all servers
  --proxy    list what conformance finds through mcprig proxy and not directly
  --cli      run this bin/mcprig.js, such as that of an earlier release
  --reports  keep the reports here (default: ${join(ROOT, 'reports')})

Servers: ${Object.keys(SERVERS).join(' ')}`;

function readOptions() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: {
        saved: { type: 'boolean' },
        docs: { type: 'boolean' },
        proxy: { type: 'boolean' },
        cli: { type: 'string', default: here('../bin/mcprig.js') },
        reports: { type: 'string', default: join(ROOT, 'reports') },
        help: { type: 'boolean', short: 'h' },
      },
    });
    const unknown = positionals.find((name) => !Object.hasOwn(SERVERS, name));
    if (unknown) throw new Error(`There is no server "${unknown}".`);
    if (values.docs && values.proxy) throw new Error('--docs cannot be used with --proxy.');
    return { ...values, names: positionals.length > 0 ? positionals : Object.keys(SERVERS) };
  } catch (error) {
    console.error(`${error.message}\n\n${usage}`);
    process.exit(2);
  }
}

const { names, saved, docs, proxy, cli, reports, help } = readOptions();
if (help) {
  console.log(usage);
  process.exit(0);
}

const setups = SETUPS.filter(({ server }) => names.includes(server));
const folder = proxy ? join(reports, 'proxy') : reports;
if (!saved) installServers();
for (const setup of saved ? [] : setups) {
  const conformance = `conformance ${setup.flags ?? ''}`.trim();
  const runs = runIsolated(
    setup,
    resolve(cli),
    proxy ? [conformance, `proxy ${conformance}`] : ['doctor mcp', conformance],
  );
  saveRuns(folder, setup, runs);
  const exits = Object.entries(runs).map(([command, { exitCode }]) => `${command} exits ${exitCode}`);
  console.error(`${setup.name}: ${exits.join(', ')}`);
}

const withRuns = (setup) => ({ ...setup, runs: savedRuns(folder, setup) });
const results = setups.map(withRuns);
const problems = proxy
  ? [...new Set(results.flatMap(foundOnlyThroughProxy))]
  : [...new Set(results.flatMap(problemsIn)), ...staleJudgements(results)];
const success = proxy
  ? `On ${setups.length} set-ups, conformance finds nothing through the proxy that it does not find directly.`
  : `Every finding on ${setups.length} set-ups is judged, and none is false.`;
if (docs) writeFileSync(here('../docs/corpus.md'), page(SETUPS.map(withRuns)));
console.log(problems.join('\n') || success);
process.exitCode = problems.length > 0 ? 1 : 0;
