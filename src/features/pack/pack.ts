// Compiles a project, has a format bundle it, checks the result and writes it.
import { createRequire } from 'node:module';
import { extname, join, resolve } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { followLinks, tryReadFile } from '../../common/files.ts';
import { installedFile } from '../../common/installation.ts';
import { plural } from '../../common/text.ts';
import { isInPackage } from '../../modules/compile/sources.ts';
import { discover } from '../../modules/discover.ts';
import { mayInstall } from '../../modules/host.ts';
import type { Part } from '../../modules/left-out.ts';
import { loadWarning } from '../../modules/manifest.ts';
import { folderWith } from '../../modules/package-json.ts';
import { envValuesOf } from '../../modules/settings/env-files.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { readSkills } from '../../modules/skills/read.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { serveCommandFor } from '../../targets/target.ts';
import { checkOutput, offerOf } from './check.ts';
import { type Choices, compiledProject, type Observed, serverNameOf } from './compiled-project.ts';
import { planPackages } from './copied-packages.ts';
import type { Files, FormatName, FormatOutput, PackedSetting } from './format.ts';
import { FORMATS } from './formats/all.ts';
import { findIncluded } from './included.ts';
import { platformModulesOf } from './modules-bundle.ts';
import { writeArchive, writeFolder } from './out.ts';
import { packageFolderOf } from './package-info.ts';
import { filesOfPackage } from './package-tree.ts';
import { refuseRecognised, refuseSecrets } from './secrets.ts';
import { type CheckVariables, checkVariables, settingsOf } from './settings.ts';
import { readSource, type Source } from './source.ts';
import { findUncarried, type Uncarried } from './uncarried.ts';
import { findUnsetVariables } from './unset-variables.ts';
import { schemaKeysOf } from './validators.ts';

export interface PackOptions extends Choices {
  path: string;
  out: string;
  skills?: string | undefined;
  include: string[];
  external: string[];
  /** Warns of what cannot be carried, instead of refusing it. */
  allowMissing?: boolean | undefined;
  /** Files and folders that may hold what looks like a secret. */
  allowSecret?: string[] | undefined;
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
  /** The packages that were copied whole. */
  copied: string[];
  settings: Pick<PackedSetting, 'variable' | 'required' | 'isSecret'>[];
  /** What the output was found to offer, like the source. Absent with `noCheck`. */
  checked: { tools: number; resources: number; prompts: number; skills?: number; events?: number } | undefined;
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

/** Runs the source, as `serve` would. */
async function observe(
  { path, name, prefix, skills }: PackOptions,
  { forSource, madeUp }: CheckVariables,
): Promise<Observed> {
  const { command, args } = serveCommandFor(path);
  const flags = [...(name === undefined ? [] : ['--name', name]), ...(prefix ? ['--prefix'] : [])];
  if (skills !== undefined) flags.push('--skills', resolve(skills));
  const offer = await offerOf({ command, args: [...args, ...flags], env: forSource, hosted: true }).catch((error) => {
    if (!(error instanceof ToolkitError)) throw error;
    const settings = madeUp.length > 0 ? `It was started with a made-up value for ${madeUp.join(', ')}. ` : '';
    const fix = `${error.fix}\n${settings}If it cannot start on this machine, add --no-check.`;
    throw new ToolkitError({ ...error, message: error.message, fix, details: error.details ?? {} });
  });
  return { offer, schemaKeys: await schemaKeysOf({ path, name, prefix, skills }, forSource) };
}

/** Node 20 has no SQLite, so the check borrows ours. */
const ourSqlite = (): string => packageFolderOf(createRequire(installedFile('package.json')).resolve('libsql'));

function write(given: string, { archive, files }: FormatOutput): Pick<PackResult, 'out' | 'bytes'> {
  if (!archive) {
    writeFolder(given, files);
    return { out: given, bytes: [...files.values()].reduce((sum, each) => sum + Buffer.byteLength(each), 0) };
  }
  const out = extname(given) === extname(archive.name) ? given : join(given, archive.name);
  writeArchive(out, archive.bytes);
  return { out, bytes: archive.bytes.length };
}

const linkedFiles = (folder: string): string[] => (isInPackage(folder) ? [] : filesOfPackage(folder));

/** The files of the project, and not of its installed packages, that the output is made from. */
function ownFilesOf({ compiled, sources, trial, code }: Source, copied: string[], output: FormatOutput): Files {
  const served = compiled.classes.flatMap((each) => (each ? [...each.pages, ...each.files] : []));
  const folder = folderWith('package.json', code.source.folder) ?? code.source.folder;
  const documents = [...output.files.keys()].filter((name) => /^(readme|notice)/i.test(name));
  const paths = [
    ...sources,
    ...trial.packageFiles,
    ...copied,
    ...served.flatMap(({ paths }) => paths),
    ...documents.map((name) => join(folder, name)),
  ];
  return new Map(paths.filter((path) => !isInPackage(path)).map((path) => [path, tryReadFile(path) ?? '']));
}

export async function pack(options: PackOptions): Promise<PackResult> {
  const { external, format, out, secrets, warn } = options;
  if (options.name?.trim() === '') throw usageError('usage', 'The name is empty.', 'Give a name, or leave it out.');
  const variables = new ProjectVariables(discover(options.path, options.skills));
  const { project } = variables.atStart;
  // `pack src` serves no `.env` beside package.json, but its secrets must not be shipped either.
  const ofPackage = { ...project, envFolder: folderWith('package.json', project.folder) ?? project.folder };
  for (const [name, value] of [project, ofPackage].flatMap(envValuesOf)) secrets.addSetting(name, value);
  secrets.addSecretsOf(process.env);
  const realOut = followLinks(resolve(out));
  const included = findIncluded(options.include, realOut);
  // In the output a file that is not text is encoded, which would hide a secret in it.
  const skillFiles = new Map<string, Buffer>();
  const onFile = (path: string, bytes: Buffer): void => void skillFiles.set(path, bytes);
  const skills = project.skills === undefined ? undefined : readSkills(project.skills, { warn, onFile });
  refuseSecrets(skillFiles, secrets);

  const source = await readSource(
    project,
    { external, isForFetch: format === 'fetch' },
    mayInstall(options, variables),
  );
  const { classes } = source.compiled;
  for (const warning of classes.flatMap((manifest) => manifest?.warnings ?? [])) warn(warning);
  const { sources, ownCode } = source;
  const settings = settingsOf(variables, classes);
  const { copied, problems, left } = planPackages(source, format);
  const unset = format === 'mcpb' ? findUnsetVariables(ownCode, variables, settings) : undefined;
  const carried = { ...source.code, sources, included, ownCode, format, out: realOut };
  report([...problems, ...findUncarried(carried, left), ...(unset?.problems ?? [])], options);

  const env = checkVariables(variables, settings);
  const name = serverNameOf(source, options);
  const asServed = { ...options, name: name === project.name ? options.name : name };
  const notOnNode = platformModulesOf(source.trial).join(', ');
  if (notOnNode && !options.noCheck)
    warn(
      `The output was not checked, because Node cannot load ${notOnNode}. Start it as below, and run mcprig doctor mcp on its URL.`,
    );
  const observed = options.noCheck || notOnNode ? undefined : await observe(asServed, env);
  const compiled = compiledProject(source, options, { included, copied, settings }, observed, skills);
  const output = await (await FORMATS[format]())(compiled);
  for (const warning of output.warnings ?? []) warn(warning);
  refuseSecrets(output.files, secrets);
  const ownFiles = ownFilesOf(source, [...included, ...[...copied.places.keys()].flatMap(linkedFiles)], output);
  refuseRecognised(new Map([...ownFiles, ...skillFiles]), options.allowSecret ?? []);
  const offer = observed?.offer;
  if (offer)
    await checkOutput(
      output,
      offer,
      { ...env.forOutput, ...unset?.withheld, ...env.forSource },
      { libsql: ourSqlite(), ...source.externalFolders },
    );
  const written = write(out, output);
  return {
    name: compiled.manifest.name,
    format,
    ...written,
    files: [...output.files.keys()].sort(),
    parts: compiled.manifest.parts,
    copied: [...new Set(Array.from(copied.places.values(), (place) => place.replace(/.*node_modules\//, '')))].sort(),
    settings: compiled.settings.map(({ variable, required, isSecret }) => ({ variable, required, isSecret })),
    checked: offer && {
      tools: offer.tools.length,
      resources: offer.resources.length + offer.resourceTemplates.length,
      prompts: offer.prompts.length,
      skills: skills?.skills.length,
      events: offer.events.length || undefined,
    },
    nextSteps: output.nextSteps(written.out),
  };
}
