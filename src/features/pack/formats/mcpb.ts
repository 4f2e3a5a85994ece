// An MCP bundle: one zip archive that Claude Desktop installs, with a form for the constructor settings.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { inOrder, isObject, type JsonObject } from '../../../common/json.ts';
import { parseWebUrl } from '../../../common/network.ts';
import { shellWord } from '../../../common/text.ts';
import { SERVER_FILE } from '../../../modules/packed.ts';
import type { Variables } from '../../../modules/settings/process-env.ts';
import { textIn } from '../../../server/catalog/identity.ts';
import { commandOf, openBundle } from '../../../targets/bundle/bundle.ts';
import { MANIFEST_FILE } from '../../../targets/bundle/manifest.ts';
import { placeholderFor, USER_CONFIG } from '../../../targets/bundle/variables.ts';
import type { CompiledProject, Files, Format, PackedSetting, Started } from '../format.ts';
import { isProgram } from '../out.ts';
import { jsonFile, runnableFiles } from './node.ts';
import { fieldOf, packageFiles, type Release, releaseOf, settableOf } from './release.ts';

const ICON = 'icon.png';
const UNIX = 3;
const REGULAR_FILE = 0o100000;

const keyOf = ({ variable }: PackedSetting): string => variable.toLowerCase();

/** "Shop page size" for `SHOP_PAGE_SIZE`. */
const titleOf = ({ variable }: PackedSetting): string =>
  variable.charAt(0) + variable.slice(1).toLowerCase().replaceAll('_', ' ');

/**
 * For an optional setting that is left empty and has no default, Claude Desktop passes the text of its placeholder. So
 * each has a default: the constructor's, or else an empty string, which the server reads as unset.
 */
function optionOf(setting: PackedSetting) {
  const { required, isSecret, schema = {} } = setting;
  const { type: wanted, description, choices, preset } = fieldOf(setting);
  // Only text can be masked, or be empty.
  const type = !isSecret && (required || preset !== undefined) ? wanted : 'string';
  const allowed = choices ?? (wanted === 'boolean' && type === 'string' ? ['true', 'false'] : undefined);
  return {
    type,
    title: titleOf(setting),
    description: [description ?? `Sets ${setting.variable}.`, allowed && `(One of: ${allowed.join(', ')}.)`]
      .filter(Boolean)
      .join(' '),
    required,
    sensitive: isSecret,
    default: required ? undefined : (preset ?? ''),
    ...(type === 'number' && { min: schema.minimum, max: schema.maximum }),
  };
}

/** npm allows an object, or `Name <email> (url)`. */
function authorOf({ author }: JsonObject) {
  const part = (pattern: RegExp) => typeof author === 'string' && pattern.exec(author)?.[1];
  const fields = isObject(author)
    ? author
    : { name: part(/^([^<(]*)/), email: part(/<(.*?)>/), url: part(/\((.*?)\)/) };
  const [name, email, url] = ['name', 'email', 'url'].map((key) => textIn(fields, key));
  // A host refuses a manifest in which either is malformed.
  const isEmail = /^[\w+-]+(\.[\w+-]+)*@([a-z\d][a-z\d-]*\.)+[a-z]{2,}$/i.test(email ?? '');
  return name ? { name, email: isEmail ? email : undefined, url: parseWebUrl(url ?? '')?.href } : undefined;
}

function manifestOf(project: CompiledProject, release: Release, hasIcon: boolean) {
  const { packageJson, tools, manifest } = project;
  const settings = settableOf(project);
  const hasPrompts = manifest.classes.some((each) => each?.members.some(({ kind }) => kind === 'prompt'));
  return {
    manifest_version: '0.3',
    name: release.shortName,
    version: release.version,
    description: release.description,
    author: authorOf(packageJson) ?? { name: release.name },
    homepage: release.identity.websiteUrl,
    repository: release.identity.repository && { type: 'git', url: release.identity.repository.url },
    license: textIn(packageJson, 'license'),
    icon: hasIcon ? ICON : undefined,
    server: {
      type: 'node',
      entry_point: SERVER_FILE,
      mcp_config: {
        command: 'node',
        args: [`${placeholderFor('__dirname')}/${SERVER_FILE}`],
        env: Object.fromEntries(settings.map((each) => [each.variable, placeholderFor(USER_CONFIG + keyOf(each))])),
      },
    },
    tools: tools.map(({ name, description }) => ({ name, description })),
    // A listed prompt needs a fixed text, and ours come from code.
    prompts_generated: hasPrompts || undefined,
    compatibility: { runtimes: { node: release.node } },
    user_config: Object.fromEntries(settings.map((each) => [keyOf(each), optionOf(each)])),
  };
}

/** The same bytes on every machine: fflate does not use Node's zlib, and a zip file's time has no zone. */
function zipOf(files: Files): Uint8Array {
  const entries = [...files]
    .sort(([a], [b]) => inOrder(a, b))
    .map(([path, content]) => {
      const mode = REGULAR_FILE | (isProgram(content) ? 0o755 : 0o644);
      return [path, [Buffer.from(content), { os: UNIX, attrs: mode << 16 }]];
    });
  return zipSync(Object.fromEntries(entries), { mtime: new Date(2000, 0, 1, 12) });
}

/** Unpacks the archive and starts it by its manifest, with the form filled in from `env`. */
function startBundle(file: string, settings: PackedSetting[], env: Variables): Started {
  const values = settings.map((each): [string, string] => [
    USER_CONFIG + keyOf(each),
    env[each.variable] || process.env[each.variable] || String(optionOf(each).default),
  ]);
  const command = commandOf(openBundle(file), new Map(values));
  return { target: { ...command, env: { ...env, ...command.env } } };
}

export const mcpbFormat: Format = async (project) => {
  const release = releaseOf(project);
  const files = new Map([
    ...packageFiles(project, /^(icon\.png|(LICEN[CS]E|NOTICE)(\.(md|txt))?)$/),
    // A host installs nothing, so the packages of `--external` are among those that are copied.
    ...(await runnableFiles({ ...project, dependencies: {} })),
  ]);
  files.set(MANIFEST_FILE, jsonFile(manifestOf(project, release, files.has(ICON))));
  const archive = { name: `${release.shortName}.mcpb`, bytes: zipOf(files) };
  return {
    files,
    archive,
    start(folder, env) {
      writeFileSync(join(folder, archive.name), archive.bytes);
      return startBundle(join(folder, archive.name), settableOf(project), env);
    },
    nextSteps: (out) => [`Open ${shellWord(out)} with Claude Desktop.`],
    warnings: authorOf(project.packageJson)
      ? []
      : [`The bundle shows ${release.name} as its author. To name one, run: npm pkg set author="Your Name"`],
  };
};
