// One ES module whose default export has `fetch(request, env)`, for workerd, Bun and Deno.
import { join } from 'node:path';
import type { Plugin } from 'esbuild';
import { usageError } from '../../../common/errors.ts';
import { shellWord } from '../../../common/text.ts';
import { describeChangedField, describePlace } from '../../../modules/manifest.ts';
import { platformOf } from '../../../modules/platform-modules.ts';
import { refuseStoreNeeds } from '../../../server/catalog/store-needs.ts';
import { KEYS_VARIABLE } from '../../../server/input/sealer.ts';
import type { CompiledProject, Format } from '../format.ts';
import { LICENCES_FILE, Licences } from '../licences.ts';
import { bundleModules, type ModulesBundle, platformModulesOf } from '../modules-bundle.ts';
import { bundleRuntime, libraryFile, PROJECT, refusal, required } from '../runtime-bundle.ts';
import { startFetchBundle } from './fetch-check.ts';
import { findStoreNeeds } from './fetch-needs.ts';
import { nativePackagesOf, workerdWarnings } from './fetch-workerd.ts';

const ENTRY_FILE = 'index.mjs';
const COMPATIBILITY_DATE = '2026-11-17';
const MODULES = 'packed:modules';

/** The modules run at the first request, since workerd allows no timer, I/O or random value before one. */
const programOf = (): string => `
  import project from '${PROJECT}';
  import { workerOf } from ${JSON.stringify(libraryFile('fetch-worker'))};
  const folder = import.meta.dirname ?? '/';
  export default workerOf({ ...project, root: folder, folder, load: () => import('${MODULES}') });`;

/** Under an older date, workerd lacks some of Node's modules and of JavaScript. The second line is for CommonJS packages. */
const BANNER = `// An MCP server, written by mcprig pack.
if (!globalThis.process?.getBuiltinModule || !globalThis.FinalizationRegistry) throw new Error("This server needs a compatibility_date of ${COMPATIBILITY_DATE} or later on Workers, or Node 20.19.");
const require = (name) => process.getBuiltinModule(name) ?? process.getBuiltinModule("node:module").createRequire(import.meta.url)(name), __dirname = import.meta.dirname ?? "/", __filename = __dirname + "/${ENTRY_FILE}";`;

/** In place of the runtime's packages. */
const standIns = (): Record<string, string> => ({
  '#undici': required(libraryFile('fetch-client')),
  '#ajv': refusal('neverPacked', 'Ajv, which generates code'),
  dotenv: refusal('neverPacked', 'a .env file'),
});

const STORE_CHUNKS = ['sqlite', 'memory', 'redis', 'register', 'project-traits', 'stored-instances'];

/** The first bundle has already taken in all that it could. */
const leaveModulesImports: Plugin = {
  name: 'leave-imports',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /./, namespace: 'packed' }, ({ importer }) =>
      importer === MODULES ? { external: true } : undefined,
    ),
};

function refuseUnsupported({ included, manifest }: CompiledProject): void {
  const isolated = manifest.classes.flatMap((each) => each?.members.filter(({ isolation }) => isolation) ?? []);
  const unsupported = [
    ...isolated.map(({ place, method }) => `${describePlace(place)}: The method ${method} has @isolated.`),
    ...(included.size > 0 ? ['--include was given.'] : []),
    ...(manifest.parts.includes('redis') ? ['--with redis was given.'] : []),
  ];
  if (unsupported.length === 0) return;
  const message = ['A server that is packed for fetch has no threads, files or store:', ...unsupported].join('\n  ');
  throw usageError('pack.unsupported', message, 'Remove them, or pack with --format node.');
}

const changedFieldWarnings = ({ manifest }: CompiledProject): string[] =>
  manifest.classes
    .flatMap((each) => each?.changedFields ?? [])
    .map((field) => describeChangedField(field, 'the next request may not see', 'Keep such data in a database'));

const NEEDS_KEYS = `A tool sends input requests, which fail until ${KEYS_VARIABLE} is set. Where the server runs, set it to the output of: openssl rand -base64 32`;

/** For each platform that can load all that the code imports. */
function commandsFor(file: string, modules: ModulesBundle): string[] {
  const commands = {
    Workers:
      nativePackagesOf(modules).length > 0 ? [] : `wrangler dev ${file} --compatibility-date ${COMPATIBILITY_DATE}`,
    Bun: `bun ${file}`,
    Deno: `deno serve --allow-env --allow-net --host 127.0.0.1 ${file}`,
  };
  return Object.entries(commands).flatMap(([platform, command]) =>
    platformModulesOf(modules).every((specifier) => platformOf(specifier) === platform) ? command : [],
  );
}

export const fetchFormat: Format = async (project) => {
  const { needs, sendsInputRequests } = findStoreNeeds(project);
  refuseStoreNeeds(needs, 'pack with --format node');
  refuseUnsupported(project);
  const modules = await bundleModules(project);
  const licences = new Licences();
  const program = await bundleRuntime(project, {
    entry: programOf(),
    modules: { [MODULES]: modules.code },
    load: (specifier) => standIns()[specifier] ?? required(specifier),
    chunks: Object.fromEntries(STORE_CHUNKS.map((name) => [name, refusal('neverPacked', 'a store')])),
    esbuild: {
      format: 'esm',
      banner: { js: BANNER },
      legalComments: 'eof',
      plugins: [leaveModulesImports, licences.plugin],
    },
  });
  return {
    files: new Map([
      [ENTRY_FILE, program],
      [LICENCES_FILE, licences.text(modules.packages)],
    ]),
    warnings: [
      ...changedFieldWarnings(project),
      ...workerdWarnings(project, modules),
      ...(sendsInputRequests ? [NEEDS_KEYS] : []),
    ],
    start: (folder, env) => startFetchBundle(join(folder, ENTRY_FILE), env),
    // It offers no subscriptions and no tasks.
    allows: ({ subject }) => /^capability (tasks|extensions|logging|\w+\.(listChanged|subscribe))/.test(subject),
    nextSteps: (out) => commandsFor(shellWord(join(out, ENTRY_FILE)), modules),
  };
};
