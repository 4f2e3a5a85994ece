// Turns measured rows, each `{ row, results }`, into Markdown.
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { isPeer, mcprig, sides } from './sides.js';

const threeDigits = (number) => Number(number.toPrecision(3)).toLocaleString('en-US');

const formats = {
  time: (ms) => (ms < 1 ? `${threeDigits(ms * 1000)} µs` : `${threeDigits(ms)} ms`),
  memory: (megabytes) => `${threeDigits(megabytes)} MB`,
  factor: (times) => `${threeDigits(times)}×`,
  heap: (kilobytes) => `${threeDigits(kilobytes)} KB`,
};

function figure(row, result) {
  if (!result) return '';
  if (result.error) return `**failed**: ${result.error.message.split('\n')[0].replaceAll('|', '\\|')}`;
  const failures = result.failedRequests === undefined ? '' : `, ${result.failedRequests} failed`;
  return formats[row.unit](result.median) + failures;
}

/** The ratio, target and verdict cells. With a peer's figure missing, nobody knows which peer is best. */
function comparison({ row, results }) {
  const ours = results.find(({ side }) => side === mcprig);
  if (row.within !== undefined) {
    const { times, side, base, of } = row.within;
    const medianOf = (wanted) => results.find((result) => result.side === wanted)?.median;
    const cost = medianOf(side) / medianOf(base);
    const target = `within ${times}× of ${of}`;
    if (Number.isNaN(cost)) return ['', target, 'unknown'];
    return [`${(Math.ceil(cost * 100) / 100).toFixed(2)}× the cost`, target, cost <= times ? 'yes' : '**no**'];
  }
  if (row.atLeast !== undefined) {
    const met = !ours || ours.error ? 'unknown' : ours.median >= row.atLeast ? 'yes' : '**no**';
    return ['', `at least ${formats[row.unit](row.atLeast)}`, met];
  }
  if (row.target === undefined) {
    const met = !ours || ours.error ? 'unknown' : ours.median < row.under ? 'yes' : '**no**';
    return row.under === undefined ? ['', '', ''] : ['', `under ${formats[row.unit](row.under)}`, met];
  }
  const peers = results.filter(({ side }) => isPeer(side));
  const countsFailures = results.some(({ failedRequests }) => failedRequests !== undefined);
  const target = (row.target === 1 ? 'no worse' : `${row.target}×`) + (countsFailures ? ', 0 failed' : '');
  if (!ours || peers.length === 0 || [ours, ...peers].some(({ error }) => error)) return ['', target, 'unknown'];

  const ratio = Math.min(...peers.map(({ median }) => median)) / ours.median;
  const met = ratio >= row.target && !ours.failedRequests;
  // Rounded down, so that a near miss never reads as the target.
  return [`${(Math.floor(ratio * 100) / 100).toFixed(2)}×`, target, met ? 'yes' : '**no**'];
}

export function markdownTable([header, ...body]) {
  const widths = header.map((title, column) => Math.max(title.length, ...body.map((cells) => cells[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

export function report(measured, { peerVersions, quick }) {
  const resultOf = (results, side) => results.find((result) => result.side === side);
  const shown = sides.filter((side) => measured.some(({ results }) => resultOf(results, side)));
  const table = markdownTable([
    ['Work', ...shown.map(({ label }) => label), 'Ratio', 'Target', 'Met'],
    ...measured.map(({ row, results }) => [
      row.title,
      ...shown.map((side) => figure(row, resultOf(results, side))),
      ...comparison({ row, results }),
    ]),
  ]);
  const memory = Math.round(totalmem() / 2 ** 30);
  const packages = Object.entries(peerVersions).map(([name, version]) => `${name} ${version}`);
  return `${table}

Medians; less is better. CPU is user and system time a call: the server's, or in the load rows the client's. Ratio is the best peer's figure over mcprig's.
${quick ? 'This was a quick run: fewer and shorter rounds.\n' : ''}
- Machine: ${cpus()[0]?.model}, ${availableParallelism()} cores, ${memory} GB, ${type()} ${process.arch}
- Node: ${process.versions.node}
- Peers: ${packages.join(', ') || 'none'}`;
}

/** One side's line in the progress log: its figure with the spread of its samples, or its whole error. */
export function progressLine(row, result) {
  if (result.error) return `  ${result.side.id} failed: ${result.error.message.trim()}`;
  if (result.samples.length === 1) return `  ${result.side.id}: ${figure(row, result)}`;
  const [least, most] = [Math.min(...result.samples), Math.max(...result.samples)].map(formats[row.unit]);
  return `  ${result.side.id}: ${figure(row, result)} (${least} to ${most})`;
}
