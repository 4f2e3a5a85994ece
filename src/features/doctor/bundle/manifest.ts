// What is wrong with a bundle's manifest: its form, its variables and its paths.
import { VERSIONED_MANIFEST_SCHEMAS } from '@anthropic-ai/mcpb/schemas';
import { quote } from '../../../common/text.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';
import { type LaunchTemplate, MANIFEST_FILE, templateFor } from '../../../targets/bundle/manifest.ts';
import { placeholderFor, systemVariables, USER_CONFIG, variablesIn } from '../../../targets/bundle/variables.ts';
import { scriptOf } from '../launch/command.ts';
import { fatal, type Problem, platformsOf, someOf, warning } from './problem.ts';

const SCHEMAS = new Map(Object.entries(VERSIONED_MANIFEST_SCHEMAS));
const SHOWN_ISSUES = 10;

export function schemaProblems({ manifest }: Bundle): Problem[] {
  const version = manifest.manifest_version ?? manifest.dxt_version;
  if (version === undefined)
    return [fatal(`${MANIFEST_FILE} has no manifest_version.`, 'Add "manifest_version": "0.3".')];
  const schema = SCHEMAS.get(version);
  const known = `Hosts may refuse it. The known versions are ${[...SCHEMAS.keys()].join(', ')}.`;
  if (!schema)
    return [warning(`The manifest has the unknown version ${quote(version)}, and was not validated.`, known)];
  return (schema.safeParse(manifest).error?.issues ?? []).slice(0, SHOWN_ISSUES).map(({ path, message }) => ({
    // The specification makes it optional for uv, and the schema does not.
    fatal: !(manifest.server.type === 'uv' && path.join('.') === 'server.mcp_config'),
    message: `${[MANIFEST_FILE, ...path].join('/')}: ${message}`,
    fix: `Correct it to match version ${version} of the manifest specification. Hosts refuse an invalid manifest.`,
  }));
}

/** The commands of every platform that the bundle claims, because its author has tried only some. */
const templatesOf = (bundle: Bundle): LaunchTemplate[] =>
  platformsOf(bundle).map((platform) => templateFor(bundle.manifest, platform));

const textsOf = ({ command, args, env }: LaunchTemplate): string[] => [command, ...args, ...Object.values(env)];

function variableProblem(name: string, isWholeArgument: boolean, { manifest, folder }: Bundle): Problem | [] {
  const written = placeholderFor(name);
  const system = systemVariables(folder);
  if (system.has(name)) return [];
  if (!name.startsWith(USER_CONFIG))
    return warning(
      `Hosts do not know ${written}, and pass it on as written.`,
      `Use a user_config option, or one of: ${[...system.keys()].map(placeholderFor).join(' ')}`,
    );
  const key = name.slice(USER_CONFIG.length);
  const option = new Map(Object.entries(manifest.user_config ?? {})).get(key);
  if (!option)
    return fatal(`${written} is used, but user_config has no ${quote(key)}.`, 'Declare it, or correct the name.');
  if (option.multiple && !isWholeArgument)
    return warning(
      `${written} has multiple values, which hosts expand only as a whole argument.`,
      'Make it an item of args by itself.',
    );
  if (option.required || option.default !== undefined) return [];
  return warning(
    `If ${quote(key)} is left empty, the server gets the text ${written}.`,
    `Give each optional setting a default, such as ${option.multiple ? '[]' : '""'}, and read that as unset.`,
  );
}

export const variableProblems = (bundle: Bundle): Problem[] =>
  templatesOf(bundle).flatMap((template) =>
    textsOf(template).flatMap((text) =>
      variablesIn(text).flatMap((name) =>
        variableProblem(name, text === placeholderFor(name) && template.args.includes(text), bundle),
      ),
    ),
  );

const IN_A_HOME_FOLDER = /(?:^|[=:;])((?:\/Users|\/home|[a-z]:[\\/]Users)[\\/][^\\/$]+[\\/].*)/i;

const ABSOLUTE = /^(\/|[a-z]:[\\/])/i;
/** These are on every machine of their platform. */
const SYSTEM_PATH = /^(\/(usr\/)?s?bin\/|\/dev\/|\/tmp\/?$|\/System\/|[a-z]:[\\/]Windows[\\/])/i;

/** A container's own paths are not this machine's, and `/c` is a flag on Windows. */
const absolutePathsIn = ({ command, args, env }: LaunchTemplate): string[] =>
  [command, ...(/(docker|podman)(\.exe)?$/.test(command) ? [] : [...args, ...Object.values(env)])]
    .map((text) => text.replace(/^-[\w-]+=/, ''))
    .filter((text) => ABSOLUTE.test(text) && /.[\\/]/.test(text) && !SYSTEM_PATH.test(text));

/** The words of a command that are files of the bundle only if it starts there. Hosts start uv in the bundle's folder. */
export function relativePathsIn(bundle: Bundle): string[] {
  const paths = new Set(bundle.files.map(({ path }) => path));
  return templatesOf(bundle)
    .filter(({ command }) => command !== 'uv')
    .flatMap(({ command, args }) => [command, ...args])
    .filter((word) => paths.has(word.replace(/^\.\//, '')));
}

export function pathProblems(bundle: Bundle): Problem[] {
  const templates = templatesOf(bundle);
  const personalIn = (texts: string[]): string[] => texts.flatMap((text) => IN_A_HOME_FOLDER.exec(text)?.[1] ?? []);
  const personal = personalIn(templates.flatMap(textsOf));
  // Elsewhere it may be harmless, such as a path inside a container.
  const isStarted = personalIn(templates.flatMap((each) => [each.command, scriptOf(each) ?? ''])).length > 0;
  const absolute = templates.flatMap(absolutePathsIn).filter((path) => !IN_A_HOME_FOLDER.test(path));
  const relative = relativePathsIn(bundle);
  const useFolder = `Start each path in the bundle with \${__dirname}/`;
  return [
    personal.length > 0 &&
      (isStarted ? fatal : warning)(
        `The manifest has a path in someone's home folder: ${someOf([...new Set(personal)])}.`,
        useFolder,
      ),
    absolute.length > 0 &&
      warning(
        `The manifest has a path outside the bundle, which another machine may lack: ${someOf([...new Set(absolute)])}.`,
        `${useFolder}, name a program such as node without its folder, and take any other path from user_config.`,
      ),
    relative.length > 0 &&
      warning(
        `A host may start the server in another folder, where ${someOf([...new Set(relative)])} will not be found.`,
        useFolder,
      ),
  ].filter((problem) => problem !== false);
}
