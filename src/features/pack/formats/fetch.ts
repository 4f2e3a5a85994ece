// One ES module whose default export has `fetch(request, env)`, for workerd, Bun and Deno.
import { join } from 'node:path';
import type { Plugin } from 'esbuild';
import { usageError } from '../../../common/errors.ts';
import { shellWord } from '../../../common/text.ts';
import { describePlace } from '../../../modules/manifest.ts';
import { refuseStoreNeeds } from '../../../server/catalog/store-needs.ts';
import type { CompiledProject, Format } from '../format.ts';
import { LICENCES_FILE, licencesOf } from '../licences.ts';
import { bundleModules } from '../modules-bundle.ts';
import { bundleRuntime, libraryFile, PROJECT, refusal, required } from '../runtime-bundle.ts';
import { startFetchBundle } from './fetch-check.ts';
import { findStoreNeeds } from './fetch-needs.ts';

const ENTRY_FILE = 'index.mjs';
const MODULES = 'packed:modules';

/** The modules run at the first request, since workerd allows no timer, I/O or random value before one. */
const programOf = (): string => `
  import project from '${PROJECT}';
  import { workerOf } from ${JSON.stringify(libraryFile('fetch-worker'))};
  const folder = import.meta.dirname ?? '/';
  export default workerOf({ ...project, root: folder, folder, load: () => import('${MODULES}') });`;

/** For CommonJS packages. */
const BANNER = `// An MCP server, written by mcprig pack.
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

export const fetchFormat: Format = async (project) => {
  const { needs, warnings } = findStoreNeeds(project);
  refuseStoreNeeds(needs, 'pack with --format node');
  refuseUnsupported(project);
  const modules = await bundleModules(project);
  const program = await bundleRuntime(project, {
    entry: programOf(),
    modules: { [MODULES]: modules.code },
    load: (specifier) => standIns()[specifier] ?? required(specifier),
    chunks: Object.fromEntries(STORE_CHUNKS.map((name) => [name, refusal('neverPacked', 'a store')])),
    esbuild: { format: 'esm', banner: { js: BANNER }, legalComments: 'eof', plugins: [leaveModulesImports] },
  });
  return {
    files: new Map([
      [ENTRY_FILE, program],
      [LICENCES_FILE, licencesOf(modules.packages)],
    ]),
    warnings,
    start: (folder, env) => startFetchBundle(join(folder, ENTRY_FILE), env),
    // It offers no subscriptions and no tasks.
    allows: ({ subject }) => /^capability (tasks|extensions|logging|\w+\.(listChanged|subscribe))/.test(subject),
    nextSteps(out) {
      const file = shellWord(join(out, ENTRY_FILE));
      return [`bun ${file}`, `deno serve --allow-env --allow-net --host 127.0.0.1 ${file}`];
    },
  };
};
