import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These need no process, socket or build. */
const UNIT = [
  'test/unit/**/*.test.js',
  'test/protocol/!(json-schema).test.js',
  'test/client/properties.test.js',
  'test/common/{files,text}.test.js',
  'test/conformance/{transcript,values}.test.js',
  'test/fuzz/words.test.js',
  'test/load/figures.test.js',
  'test/modules/{doc-comment,env-syntax}.test.js',
  'test/pin/{drift,schema}.test.js',
  'test/report/{links,reading,report}.test.js',
  'test/secrets/{detector,redactor}.test.js',
  'test/serve/pause.test.js',
  'test/state/sealer.test.js',
];

/** Loading modules or starting OpenTelemetry changes a process for good, so such a file gets a worker of its own. */
const CHANGES_ITS_PROCESS = /create(Fetch)?Handler|(mcprig|features)\/testing|@opentelemetry|src\/telemetry|vi\.mock\(/;
const ISOLATED = readdirSync(new URL('test', import.meta.url), { recursive: true })
  .map((name) => `test/${name.replaceAll('\\', '/')}`)
  .filter((path) => path.endsWith('.test.js') && !path.includes('/node_modules/'))
  .filter((path) => CHANGES_ITS_PROCESS.test(readFileSync(new URL(path, import.meta.url), 'utf8')));

/** `npm test` leaves these to `npm run test:slow`. CI runs both. */
const SLOW = [
  // Endurance, outages, browsers, terminals and first compilations.
  'test/{soak,limits,explorer,fuzz-command}/*.test.js',
  'test/fuzz/{recordings,server}.test.js',
  'test/serve/{large-integers,limits,process,stays-up}.test.js',
  'test/load/load.test.js',
  'test/cores/{isolated,packed,workers}.test.js',
  'test/state/{cached,deployment,outages,questions}.test.js',
  'test/store/{losses,projects,redis-settings}.test.js',
  'test/{apps,auth}/browser.test.js',
  'test/ui/*.test.js',
  'test/modules/{cache,dependencies,watch}.test.js',
  'test/new/new.test.js',
  'test/pack/{fetch,node,packages,refusals}.test.js',
  // Matrices of real servers, clients and issuers, and comparisons with the TypeScript compiler.
  'test/{conformance,probe}/real-servers.test.js',
  'test/{conformance,serve}/official-clients.test.js',
  'test/official/{client,proxy,stdio}.test.js',
  'test/replay/official.test.js',
  'test/runtimes/*.test.js',
  'test/sdks/typescript.test.js',
  'test/auth/{advice,authenticate,explorer,introspection,login,providers,recipes,serve,shares}.test.js',
  'test/modules/{inferred-types,like-tsc,tsconfig,type-properties}.test.js',
  'test/pin/{generators,properties,types}.test.js',
  // Tables that start a process for each row.
  'test/client/{eras,large-integers,questions,stdio}.test.js',
  'test/bundle/{doctor,formats,no-sqlite}.test.js',
  'test/conformance/{checks,cli,processes}.test.js',
  'test/doctor/{auth,compatibility,configs,http,stdio,targets}.test.js',
  'test/embedding/running-copy.test.js',
  'test/manual/completion.test.js',
  'test/modules/{load-errors,settings}.test.js',
  'test/pin/{large-integers,pin}.test.js',
  'test/probe/{listen,network,output,processes,questions}.test.js',
  'test/replay/{limits,record,replay,secrets,stopping,writers}.test.js',
  'test/proxy/{callers,configs,pairs,processes,sdks,self-reference,several,sign-in,translation,usage}.test.js',
  'test/sampling/probe.test.js',
  'test/skills/commands.test.js',
  'test/events/{endurance,modules}.test.js',
  'test/cards/commands.test.js',
  'test/events/commands/*.test.js',
  'test/secrets/commands.test.js',
  'test/telemetry/{baggage,export,settings}.test.js',
  'test/test/init.test.js',
];

/** Vitest goes by size until it has timed a run, and would leave these short files to run alone at the end. */
const START_FIRST =
  /\/(official\b|soak\/|real-servers|conformance\/checks|state\/outages|auth\/browser|modules\/cache)/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId, project }) => project.name !== 'isolated' && START_FIRST.test(moduleId);
    return (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
  }
}

const project = (name, { setupFiles = [], ...settings }) => ({
  test: {
    name,
    setupFiles: ['test/support/setup.js', ...setupFiles],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 25 } },
    experimental: { fsModuleCache: true },
    // Node loads the built library itself, as it does for users.
    server: { deps: { external: [/\/dist\//] } },
    ...settings,
  },
});

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.js',
    // Most tests wait on processes and sockets, so one worker a core leaves the machine idle.
    maxWorkers: 5,
    sequence: { sequencer: LongestFirst },
    projects: [
      project('unit', { include: UNIT, isolate: false, setupFiles: ['test/support/unit-setup.js'] }),
      project('integration', {
        include: ['test/**/*.test.js'],
        exclude: [...UNIT, ...ISOLATED, ...SLOW],
        isolate: false,
      }),
      project('isolated', { include: ISOLATED, exclude: [...UNIT, ...SLOW] }),
      // Together these files run dozens of processes, so on a busy machine one start may wait long for its turn.
      project('slow', {
        include: SLOW,
        testTimeout: 240_000,
        hookTimeout: 240_000,
        env: { TEST_PATIENCE_MS: '200000' },
      }),
    ],
  },
});
