// What each part of the runtime is made of, and which parts a project uses.
import { inOrder } from '../../common/json.ts';
import { portablePath } from '../../modules/discover.ts';
import { PARTS, type Part } from '../../modules/left-out.ts';
import { packageJsonIn } from '../../modules/package-json.ts';
import { packageFolderOf } from './package-info.ts';
import type { Source } from './source.ts';

export interface Contents {
  /** Files of dist/lib/ that are imported at first use, without their hashes. */
  chunks: string[];
  /** What the runtime gives to `requireNow`. */
  packages: string[];
  /** Files of dist/ that the runtime starts as threads. */
  files: string[];
}

const ALWAYS: Contents = {
  chunks: [],
  // Ajv is for the schemas that appear only at run time: forms, and definitions that code adds.
  packages: ['#ajv', 'dotenv', 'jsonc-parser', 'lossless-json'],
  files: ['watchdog-worker.cjs', 'worker-preload.cjs'],
};

export const PART_CONTENTS: Record<Part, Partial<Contents>> = {
  oauth: { chunks: ['issuers'], packages: ['#undici'] },
  redis: { chunks: ['redis'], packages: ['#redis'], files: ['heartbeat-worker.cjs'] },
  telemetry: { packages: ['./opentelemetry.cjs'] },
  sampling: { chunks: ['provider'], packages: ['#undici'] },
  schedule: { chunks: ['scheduler'] },
  events: { chunks: ['events'] },
  // Its thread is bundled like the runtime, by the format.
  isolated: { chunks: ['isolated'], packages: ['#piscina'], files: ['piscina-worker.cjs'] },
  templates: { packages: ['re2js'] },
  client: { chunks: ['client', 'webhook-receiver'], packages: ['#undici', '#yaml', 'proper-lockfile', 'smol-toml'] },
  zod3: { packages: ['#zod3'] },
  valibot: { packages: ['@valibot/to-json-schema'] },
  imports: { packages: ['import-meta-resolve'] },
};

export const ALL_PARTS = Object.keys(PARTS) as Part[];

/** They need the source files, or a package too large to pack. */
export const NEVER_PACKED: Record<string, string> = {
  compiler: 'the compiler',
  installer: 'the installer',
  start: 'the local issuer',
};

export function contentsOf(parts: Part[]): Contents {
  const all = (field: keyof Contents): string[] => [
    ...new Set([...ALWAYS[field], ...parts.flatMap((part) => PART_CONTENTS[part][field] ?? [])]),
  ];
  return { chunks: all('chunks'), packages: all('packages'), files: all('files') };
}

/** A part that the deployment may want, such as Redis, is the user's to ask for. */
export function partsUsedBy({ compiled, trial }: Source, hasTemplates: boolean, asked: Part[]): Part[] {
  const { code } = compiled;
  const classes = compiled.classes.filter((manifest) => manifest !== null);
  const names = new Map(trial.packages.map((folder) => [folder, packageJsonIn(folder).name]));
  // By its own name, since a package can be installed under another.
  const packageFiles = trial.packageFiles.map((file) => {
    const folder = packageFolderOf(file);
    return `/${names.get(folder)}/${portablePath(folder, file)}`;
  });
  const members = classes.flatMap((manifest) => manifest.members);
  const rules = [...classes.map(({ access }) => access), ...members.map(({ definition }) => definition)];
  const hasPackage = (pattern: RegExp): boolean => packageFiles.some((file) => pattern.test(file));
  const isUsed: Partial<Record<Part, boolean>> = {
    oauth:
      rules.some(({ auth, scopes }) => auth || (Array.isArray(scopes) && scopes.length > 0)) ||
      /\bexchangeToken\b|\bscopes: |\bauth: "(required|optional)"/.test(code),
    telemetry: hasPackage(/\/@opentelemetry\/api\//),
    schedule: members.some(({ times }) => times),
    events: members.some(({ kind }) => kind === 'event') || /\bpayloadSchema\b/.test(code),
    isolated: members.some(({ isolation }) => isolation),
    templates:
      hasTemplates ||
      members.some(({ definition }) => String(definition.uri).includes('{')) ||
      /\baddResource\b|\buri: ["`].*\{/.test(code),
    client: trial.usesClient || /\b__mcprig_running\.client\b/.test(code),
    zod3: hasPackage(/\/zod\/(v3|lib|dist\/\w+\/v3)\//),
    valibot: hasPackage(/\/valibot\//),
    imports: /\b__mcprig\d*\.(import\(|meta\.resolve\b)/.test(code),
  };
  return ALL_PARTS.filter((part) => isUsed[part] || asked.includes(part)).sort(inOrder);
}
