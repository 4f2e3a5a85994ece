// The part of a bundle's manifest.json that is needed to start its server. It is the same in versions 0.1 to 0.4.
import { join } from 'node:path';
import { messageOf, ToolkitError } from '../../common/errors.ts';
import { quote } from '../../common/text.ts';
import { tryReadText } from '../../hosts/files.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import type { ArchivedFile } from './archive.ts';

export const MANIFEST_FILE = 'manifest.json';
export const BAD_MANIFEST = 'bundle.manifest';

const strings = s.array(s.string);
const launch = { command: s.optional(s.string), args: s.optional(strings), env: s.optional(s.record(s.string)) };

const option = s.object({
  type: s.string,
  required: s.optional(s.boolean),
  default: s.optional(s.either(s.string, s.number, s.boolean, strings)),
  multiple: s.optional(s.boolean),
  sensitive: s.optional(s.boolean),
  min: s.optional(s.number),
  max: s.optional(s.number),
});

const manifest = s.object({
  manifest_version: s.optional(s.string),
  dxt_version: s.optional(s.string),
  server: s.object({
    type: s.string,
    entry_point: s.string,
    mcp_config: s.optional(
      s.object({ ...launch, command: s.string, platform_overrides: s.optional(s.record(s.object(launch))) }),
    ),
  }),
  user_config: s.optional(s.record(option)),
  tools: s.optional(s.array(s.object({ name: s.optional(s.string) }))),
  tools_generated: s.optional(s.boolean),
  compatibility: s.optional(s.object({ platforms: s.optional(strings), runtimes: s.optional(s.record(s.string)) })),
});

export type Manifest = s.Infer<typeof manifest>;
export type UserOption = s.Infer<typeof option>;

/** A command with its variables still in it. */
export interface LaunchTemplate {
  command: string;
  args: string[];
  env: Record<string, string>;
}

const invalid = (message: string, fix = 'Correct it, check it with mcpb validate, and pack again.'): ToolkitError =>
  new ToolkitError({ code: BAD_MANIFEST, blame: 'peer', message, fix });

function missingManifest(files: readonly ArchivedFile[]): ToolkitError {
  const nested = files.find(({ path }) => /^[^/]+\/manifest\.json$/.test(path));
  return nested
    ? invalid(
        `The manifest is at ${quote(nested.path)}, not at the bundle's root.`,
        'Pack the contents of that folder.',
      )
    : invalid(`The bundle has no ${MANIFEST_FILE}.`, 'Create one with mcpb init, and pack again.');
}

export function readManifest(folder: string, files: readonly ArchivedFile[]): Manifest {
  if (!files.some(({ path }) => path === MANIFEST_FILE)) throw missingManifest(files);
  const text = tryReadText(join(folder, MANIFEST_FILE));
  if (typeof text !== 'string') throw invalid(text.message.replace(join(folder, MANIFEST_FILE), MANIFEST_FILE));
  let value: Manifest;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(`${MANIFEST_FILE} is not JSON: ${messageOf(error)}`);
  }
  const issue = manifest.at(MODERN).check(value);
  if (issue) throw invalid(`${s.describeIssue(issue, MANIFEST_FILE)}.`);
  if (!value.server.mcp_config && value.server.type !== 'uv')
    throw invalid(`${MANIFEST_FILE}/server/mcp_config is required.`);
  return value;
}

/** A field of a platform's override replaces the general one whole, as in the reference implementation. */
export function templateFor({ server }: Manifest, platform: string = process.platform): LaunchTemplate {
  const general = server.mcp_config ?? {
    command: 'uv',
    args: ['run', '--directory', `\${__dirname}`, server.entry_point],
  };
  const own = general.platform_overrides?.[platform];
  return {
    command: own?.command || general.command,
    args: own?.args ?? general.args ?? [],
    env: own?.env ?? general.env ?? {},
  };
}
