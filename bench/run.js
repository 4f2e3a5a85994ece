// `npm run bench`: the table goes to stdout, progress to stderr.
import { parseArgs } from 'node:util';
import { installPeers } from './install.js';
import { exitOnSignals } from './processes.js';
import { progressLine, report } from './report.js';
import { rows } from './rows.js';
import { measureRow, paces } from './runner.js';
import { isPeer, sides } from './sides.js';

const ids = (items) => items.map(({ id }) => id).join(' ');

const usage = `Usage: npm run bench -- [row]... [--only-sides a,b] [--quick]

Rows:  ${ids(rows)}
Sides: ${ids(sides)}

The start of an id picks all that match: "stdio" is both stdio rows. Exits 1 if a side fails.`;

function pick(items, names = []) {
  const matches = (item, name) =>
    item.id === name || (!items.some(({ id }) => id === name) && item.id.startsWith(name));
  const unknown = names.find((name) => !items.some((item) => matches(item, name)));
  if (unknown) throw new Error(`Nothing is called "${unknown}".`);
  return names.length ? items.filter((item) => names.some((name) => matches(item, name))) : items;
}

function readOptions() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { 'only-sides': { type: 'string' }, quick: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } },
    });
    return { ...values, rows: pick(rows, positionals), sides: pick(sides, values['only-sides']?.split(',')) };
  } catch (error) {
    console.error(`${error.message}\n\n${usage}`);
    process.exit(2);
  }
}

exitOnSignals();
const options = readOptions();
if (options.help) {
  console.log(usage);
} else {
  const hasPeers = options.rows.some((row) => options.sides.some((side) => isPeer(side) && row.appliesTo(side)));
  const peerVersions = hasPeers ? installPeers() : {};
  const measured = [];
  for (const row of options.rows) {
    console.error(row.id);
    const results = await measureRow(row, options.sides, options.quick ? paces.quick : paces.full);
    for (const result of results) console.error(progressLine(row, result));
    measured.push({ row, results });
  }
  console.log(report(measured, { peerVersions, quick: options.quick }));
  if (measured.some(({ results }) => results.some(({ error }) => error))) process.exitCode = 1;
}
