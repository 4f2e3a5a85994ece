// Builds the page of `mcprig ui` into dist/ui/, which has no folders.
import { build } from 'esbuild';
import { replaceImports } from './plugins.js';

/** The page shares common/json.ts with the CLI, where these two packages load at first use. */
const installation = {
  name: 'installation',
  setup: (esbuild) =>
    esbuild.onLoad({ filter: /common.installation\.ts$/ }, () => ({
      contents: `import { visit } from 'jsonc-parser'; import { stringify } from 'lossless-json';
        export const requireNow = (name) => ({ 'jsonc-parser': { visit }, 'lossless-json': { stringify } })[name];`,
      resolveDir: '.',
    })),
};

const lenientDecode = '(text) => { try { return decodeURIComponent(text); } catch { return text; } }';

/** Any other built-in module fails the build. */
const builtins = [
  replaceImports('querystring', ['node:querystring'], () => `{ unescape: ${lenientDecode} }`),
  replaceImports('buffer', ['node:buffer'], () => '{}'),
];

export const buildPage = () =>
  build({
    entryPoints: [
      'ui/index.html',
      'ui/icon.svg',
      'ui/main.tsx',
      { in: 'ui/views/apps/sandbox-proxy.ts', out: 'sandbox' },
    ],
    outdir: 'dist/ui',
    assetNames: '[name]',
    bundle: true,
    format: 'esm',
    target: ['chrome126', 'firefox128', 'safari18'],
    mainFields: ['module', 'main'],
    loader: { '.html': 'copy', '.svg': 'copy', '.woff2': 'file' },
    plugins: [installation, ...builtins],
    minify: true,
    legalComments: 'none',
    metafile: true,
  });
