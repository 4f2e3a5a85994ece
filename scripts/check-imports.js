// Holds every import, of types too, to the order of layers in docs/architecture.md, and refuses cycles.
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { posix } from 'node:path';
import ts from 'typescript';

/** Highest first. A layer may import from those after it. */
const LAYERS = [
  'commands',
  'ui',
  'src/index.ts',
  ...[
    'features',
    'checks',
    'contract',
    'targets',
    'modules',
    'server',
    'client',
    'hosts',
    'sampling',
    'auth',
    'transport',
    'telemetry',
    'store',
    'patches',
    'protocol',
    'schema',
    'secrets',
    'common',
  ].map((folder) => `src/${folder}`),
];

const TERMINAL_PACKAGES = ['commander', 'chalk', 'ink', 'react'];
const PAGE_PACKAGES = /^(preact|marked|lucide)(\/|$)/;
const IO_MODULES = /^(node:)?(fs|net|http|https|http2|child_process|worker_threads)\b/;
const HTTP_MODULES = /^(node:)?http[s2]?$/;
const NODE_HTTP_FILES = ['src/transport/node-http.ts', 'src/transport/http-listener.ts'];

const layerOf = (file) => LAYERS.findIndex((layer) => file === layer || file.startsWith(`${layer}/`));
const featureOf = (file) => /^src\/features\/[^/]+/.exec(file)?.[0];

/** Why `file` may not import this package or built-in module, if it may not. */
function packageProblem(file, name) {
  if (name.startsWith('@modelcontextprotocol/')) return 'the official SDKs are only for tests';
  if (TERMINAL_PACKAGES.includes(name) && !file.startsWith('commands/')) return 'only commands/ uses the terminal';
  if (PAGE_PACKAGES.test(name) && !file.startsWith('ui/')) return 'only ui/ runs in a browser';
  if (file.startsWith('ui/') && isBuiltin(name)) return 'ui/ runs in a browser';
  if (file.startsWith('src/protocol/') && isBuiltin(name) && IO_MODULES.test(name)) return 'protocol/ does no I/O';
  if (file.startsWith('src/server/') && HTTP_MODULES.test(name)) return 'server/ uses transport/http-adapter.ts';
  return undefined;
}

/** Why `file` may not import this file of ours, if it may not. */
function fileProblem(file, target) {
  if (layerOf(target) < layerOf(file)) return 'it is in a higher layer';
  if (target.startsWith('ui/') && !file.startsWith('ui/')) return 'the page is built separately';
  if (file.startsWith('src/server/') && NODE_HTTP_FILES.includes(target))
    return 'server/ uses transport/http-adapter.ts';
  return undefined;
}

/** One cycle for each edge that closes one. */
function cyclesIn(graph) {
  const cycles = [];
  const done = new Set();
  const visit = (node, path) => {
    if (path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node]);
    else if (!done.has(node)) {
      for (const next of graph.get(node) ?? []) visit(next, [...path, node]);
      done.add(node);
    }
  };
  for (const node of graph.keys()) visit(node, []);
  return cycles;
}

/** `sources` maps each path, from the repository's root, to its text. */
export function importProblems(sources) {
  const problems = [];
  const files = new Map();
  const features = new Map();
  const link = (graph, from, to) => graph.set(from, (graph.get(from) ?? new Set()).add(to));
  for (const [file, text] of Object.entries(sources)) {
    if (layerOf(file) === -1) problems.push(`${file} is in no layer.`);
    for (const { fileName: name } of ts.preProcessFile(text).importedFiles) {
      const target = name.startsWith('.') ? posix.join(posix.dirname(file), name) : undefined;
      const problem = target ? fileProblem(file, target) : packageProblem(file, name);
      if (problem) problems.push(`${file} may not import ${target ?? name}: ${problem}.`);
      if (!target) continue;
      link(files, file, target);
      const [from, to] = [file, target].map(featureOf);
      if (from && to && from !== to) link(features, from, to);
    }
  }
  return [...problems, ...[files, features].flatMap(cyclesIn).map((cycle) => `Cycle: ${cycle.join(' → ')}`)];
}

if (process.argv[1] === import.meta.filename) {
  const paths = ['src', 'commands', 'ui'].flatMap((folder) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => /\.tsx?$/.test(name))
      .map((name) => posix.join(folder, name.replaceAll('\\', '/'))),
  );
  const problems = importProblems(Object.fromEntries(paths.map((path) => [path, readFileSync(path, 'utf8')])));
  for (const problem of problems) console.error(problem);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
