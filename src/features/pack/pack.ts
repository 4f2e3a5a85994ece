// Compiles a project, has a format bundle it, checks the result and writes it.
import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, extname, join, resolve } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { followLinks } from '../../common/files.ts';
import { installedFile } from '../../common/installation.ts';
import { plural } from '../../common/text.ts';
import { packageNameOf, shortHash } from '../../modules/dependencies/package-set.ts';
import { portablePath, statedName } from '../../modules/discover.ts';
import { mayInstall } from '../../modules/host.ts';
import type { Part } from '../../modules/left-out.ts';
import { type Compiled, loadWarning } from '../../modules/manifest.ts';
import { envValuesOf } from '../../modules/settings/env-files.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { serveCommandFor } from '../../targets/target.ts';
import { folderWith, portableTraitsOf } from '../serve/project-traits.ts';
import { checkOutput, type Offer, offerOf } from './check.ts';
import { compilePortable, portableClasses, sourcesOf } from './compile.ts';
import type { CompiledProject, ModulesCode, PackedSetting } from './format.ts';
import { FORMATS, type FormatName } from './formats/all.ts';
import { findIncluded, placeIncluded } from './included.ts';
import { bundleModules, type ModulesBundle } from './modules-bundle.ts';
import { writeArchive, writeFolder } from './out.ts';
import { packageFolderOf, packageJsonIn } from './package-info.ts';
import { partsUsedBy } from './parts.ts';
import { refuseSecrets } from './secrets.ts';
import { checkVariables, settingsOf } from './settings.ts';
import { storeUsesOf } from './store-uses.ts';
import { findUncarried, type Uncarried } from './uncarried.ts';
import { precompile } from './validators.ts';

export interface PackOptions {
  path: string;
  out: string;
  format: FormatName;
  name?: string | undefined;
  prefix?: boolean | undefined;
  /** Parts of the runtime, besides those that the modules use. */
  parts: Part[];
  include: string[];
  external: string[];
  /** Warns of what cannot be carried, instead of refusing it. */
  allowMissing?: boolean | undefined;
  noCheck?: boolean | undefined;
  noInstall?: boolean | undefined;
  /** Learns the project's secrets, so that no message repeats one. */
  secrets: Redactor;
  warn(message: string): void;
}

export interface PackResult {
  name: string;
  format: FormatName;
  out: string;
  bytes: number;
  files: string[];
  parts: Part[];
  settings: Pick<PackedSetting, 'variable' | 'required' | 'isSecret'>[];
  /** What the output was found to offer, like the source. Absent with `noCheck`. */
  checked: { tools: number; resources: number; prompts: number } | undefined;
  nextSteps: string[];
}

function report(found: Uncarried[], { allowMissing, warn }: PackOptions): void {
  const describe = ({ place, problem, fix }: Uncarried): string => loadWarning(place, problem, fix);
  const refused = allowMissing ? [] : found.filter(({ isCertain }) => isCertain);
  for (const line of new Set(found.filter((each) => !refused.includes(each)).map(describe))) warn(line);
  const lines = [...new Set(refused.map(describe))];
  if (lines.length === 0) return;
  throw usageError(
    'pack.uncarried',
    `The packed server would lack ${plural(lines.length, 'thing')} that its code needs:\n  ${lines.join('\n  ')}`,
    'Do as each line says. If the server works without them, add --allow-missing.',
  );
}

/** The folder of each package that `--external` names. */
function externalFolders(names: string[], { inputs }: Compiled, { left }: ModulesBundle): Record<string, string> {
  const folderOf = (name: string): string => {
    const file =
      Object.keys(inputs).find((path) => inputs[path] && path.endsWith(join('node_modules', name, 'package.json'))) ??
      left.find(({ specifier, file }) => file && packageNameOf(specifier) === name)?.file;
    if (file) return realpathSync(packageFolderOf(file));
    throw usageError('pack.external', `No installed package is named ${name}.`, 'Install it, or correct --external.');
  };
  return Object.fromEntries(names.toSorted().map((name) => [name, folderOf(name)]));
}

function offerOfSource({ path, name, prefix }: PackOptions, env: Variables, madeUp: string[]): Promise<Offer> {
  const { command, args } = serveCommandFor(path);
  const flags = [...(name === undefined ? [] : ['--name', name]), ...(prefix ? ['--prefix'] : [])];
  return offerOf({ command, args: [...args, ...flags], env, hosted: true }).catch((error) => {
    if (!(error instanceof ToolkitError)) throw error;
    const settings = madeUp.length > 0 ? `It was started with a made-up value for ${madeUp.join(', ')}. ` : '';
    const fix = `${error.fix}\n${settings}If it cannot start on this machine, add --no-check.`;
    throw new ToolkitError({ ...error, message: error.message, fix, details: error.details ?? {} });
  });
}

export async function pack(options: PackOptions): Promise<PackResult> {
  const { external, out, warn } = options;
  if (options.name?.trim() === '') throw usageError('usage', 'The name is empty.', 'Give a name, or leave it out.');
  const variables = new ProjectVariables(options.path);
  const source = variables.atStart.project;
  for (const [name, value] of envValuesOf(source)) options.secrets.addSetting(name, value);
  options.secrets.addSecretsOf(process.env);
  const included = findIncluded(options.include, followLinks(resolve(out)));
  const compiled = await compilePortable(source, external, mayInstall(options, variables));
  const classes = compiled.classes.filter((manifest) => manifest !== null);
  for (const warning of classes.flatMap(({ warnings }) => warnings)) warn(warning);

  // A first bundle shows which packages are used.
  const code: ModulesCode = { ...compiled, source, external, zodCores: [] };
  const trial = await bundleModules(code);
  const sources = sourcesOf(compiled);
  report(findUncarried({ source, external, sources, included }, trial), options);
  const linked = externalFolders(external, compiled, trial);

  const settings = settingsOf(source.files, compiled.classes);
  const env = checkVariables(variables, settings);
  const offer = options.noCheck ? undefined : await offerOfSource(options, env.forSource, env.madeUp);

  const portable = portableClasses(compiled, source.folder);
  const declared = classes.flatMap(({ members }) =>
    members.flatMap((each) => (each.kind === 'tool' && !each.isHidden ? each.definition : [])),
  );
  const { validators, remembered } = precompile(
    portable.filter((manifest) => manifest !== null),
    offer?.tools ?? [],
  );
  const packageFiles = trial.packageFiles.map((file) => file.replaceAll('\\', '/'));
  const hasTemplates = Boolean(offer?.resourceTemplates.length);
  const usesClient = trial.usesClient || /\b__mcprig_running\.client\b/.test(compiled.code);
  const name = options.name ?? source.name;
  const version = shortHash(trial.code);
  const project: CompiledProject = {
    ...code,
    ...placeIncluded(included, source.folder),
    zodCores: compiled.zodCores.filter((path) => trial.packageFiles.some((file) => dirname(file) === dirname(path))),
    manifest: {
      name,
      prefix: options.prefix ?? false,
      files: source.files.map((file) => portablePath(source.folder, file)),
      sources: sources.map((file) => portablePath(source.folder, file)),
      classes: portable,
      usesPackages: compiled.usesPackages,
      usesWorkers: compiled.usesWorkers,
      version,
      identity: {
        name: options.name ?? (source.path === source.folder ? statedName(source.folder) : undefined),
        version: { ...portableTraitsOf(source), folders: [source.name], code: version },
      },
      parts: partsUsedBy({ code: compiled.code, classes, packageFiles, usesClient, hasTemplates }, options.parts),
      remembered,
    },
    validators,
    settings,
    packageJson: packageJsonIn(folderWith('package.json', source.folder) ?? source.folder),
    dependencies: Object.fromEntries(
      Object.entries(linked).map(([each, folder]) => [each, String(packageJsonIn(folder).version)]),
    ),
    tools: offer?.tools ?? declared,
    storeUses: storeUsesOf(source.files, compiled.classes, sources),
  };

  const output = await (await FORMATS[options.format]())(project);
  for (const warning of output.warnings ?? []) warn(warning);
  refuseSecrets(output.files, options.secrets);
  // Node 20 has no SQLite, so the check borrows ours.
  const libsql = packageFolderOf(createRequire(installedFile('package.json')).resolve('libsql'));
  if (offer) await checkOutput(output, offer, env.forOutput, { libsql, ...linked });
  const { archive } = output;
  const written = archive && extname(out) !== extname(archive.name) ? join(out, archive.name) : out;
  if (archive) writeArchive(written, archive.bytes);
  else writeFolder(out, output.files);
  return {
    name,
    format: options.format,
    out: written,
    bytes: (archive ? [archive.bytes] : [...output.files.values()]).reduce(
      (sum, each) => sum + Buffer.byteLength(each),
      0,
    ),
    files: [...output.files.keys()].sort(),
    parts: project.manifest.parts,
    settings: settings.map(({ variable, required, isSecret }) => ({ variable, required, isSecret })),
    checked: offer && {
      tools: offer.tools.length,
      resources: offer.resources.length + offer.resourceTemplates.length,
      prompts: offer.prompts.length,
    },
    nextSteps: output.nextSteps(written),
  };
}
