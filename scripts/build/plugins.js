// The esbuild plugins of the build.
import { readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { basename } from 'node:path';

/** Replaces each import that `matches` with a CommonJS module whose exports are `expressionFor(specifier)`. */
export const replaceImports = (name, matches, expressionFor, kinds) => ({
  name,
  setup(esbuild) {
    esbuild.onResolve({ filter: new RegExp(`^(${matches.join('|')})$`) }, ({ path, kind }) =>
      !kinds || kinds.includes(kind) ? { path, namespace: name } : undefined,
    );
    esbuild.onLoad({ filter: /./, namespace: name }, ({ path }) => ({
      contents: `module.exports = ${expressionFor(path)};`,
      resolveDir: '.',
    }));
  },
});

/** In an application's ES module bundle, `require` of a built-in module throws. `kinds` limits which imports change. */
export const builtinsWithoutRequire = (kinds) =>
  replaceImports('builtin', ['node:.*', ...builtinModules], (name) => `process.getBuiltinModule('${name}')`, kinds);

/** Hides packages from an application's bundler, so that they load from the installation. */
export const fromInstallation = (names) =>
  replaceImports('installed', names, (name) => `require('./src/common/installation.ts').requireNow('${name}')`);

/** Ink has a top-level await, so CommonJS cannot require it. `withInk` imports it before it loads a view. */
export const importedInk = replaceImports('ink', ['ink'], () => "require('./commands/terminal/with-ink.ts').ink");

/** All that zod-to-json-schema takes from Zod is an enum whose values are its keys. */
export const zodKindsOnly = replaceImports(
  'zod',
  ['zod/v3'],
  () => '{ ZodFirstPartyTypeKind: new Proxy({}, { get: (_, kind) => kind }) }',
);

/** Leaves out all that a command imports in order to run. */
export const declarationsOnly = {
  name: 'declarations-only',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'dynamic-import' && basename(importer) !== 'main.ts' ? { external: true } : undefined,
    ),
};

/** Replaces src/common/build-info.ts. */
export const buildInfo = ({ version, id, isLibrary }) => ({
  name: 'build-info',
  setup(esbuild) {
    const location = isLibrary
      ? "export { PATH_TO_ROOT, vendoredPackages } from '../location.js';"
      : "export const PATH_TO_ROOT = '..', vendoredPackages = () => ({});";
    esbuild.onLoad({ filter: /common.build-info\.ts$/ }, () => ({
      contents: `export const VERSION = '${version}', BUILD_ID = '${id}'; ${location}`,
    }));
    esbuild.onResolve({ filter: /^\.\.\/location\.js$/ }, () => ({ external: true }));
  },
});

/** yaml reads the environment for each token, and prints its tokens to stdout if LOG_TOKENS or LOG_STREAM is set. */
export const yamlWithoutLogs = {
  name: 'yaml-without-logs',
  setup(build) {
    build.onLoad({ filter: /[\\/]yaml[\\/]dist[\\/](parse[\\/]parser|compose[\\/]composer)\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(/node_process\.env\.LOG_\w+/g, 'false'),
    }));
  },
};

/** Piscina starts its threads from a file beside its own, which in dist/ has another name. */
export const piscinaInFiles = {
  name: 'piscina-in-files',
  setup(build) {
    build.onLoad({ filter: /[\\/]piscina[\\/]dist[\\/]index\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("'worker.js'", "'piscina-worker.cjs'"),
    }));
  },
};

/** A native package that Piscina loads only for an option that we do not set. */
export const withoutNice = replaceImports('nice', ['@napi-rs/nice'], () => '{}');
