// Starts the source and then the output, and compares what they offer.

import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Client } from '../../client/index.ts';
import { inEmptyFolder } from '../../common/empty-folder.ts';
import { ToolkitError } from '../../common/errors.ts';
import { type JsonObject, objectsIn, sortKeys } from '../../common/json.ts';
import { type Contract, contractOf, isSame, type ListedServer } from '../../contract/contract.ts';
import { type Change, driftBetween } from '../../contract/drift.ts';
import { survey } from '../../contract/survey.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { byList, LIST_NAMES, type ListName } from '../../protocol/methods.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { tolerantList } from '../probe/overview.ts';
import type { FormatOutput } from './format.ts';
import { writeFiles } from './out.ts';

export interface Offer extends Record<ListName, JsonObject[]> {
  contract: Contract;
}

export async function offerOf(target: ParsedTarget): Promise<Offer> {
  const visit = async (client: Client) => {
    const { era, server, capabilities, instructions } = client;
    const lists = await Promise.all(
      LIST_NAMES.map(async (list) => [list, await tolerantList(client, list, { warn() {} })]),
    );
    return { era, server, capabilities, instructions, lists: Object.fromEntries(lists) } satisfies ListedServer;
  };
  const { visits, revisions, interruption } = await survey(target, { options: {}, visit });
  if (interruption) throw interruption;
  return {
    contract: contractOf(visits, revisions, undefined),
    ...byList((_, list) => objectsIn(visits[0]?.lists[list])),
  };
}

/** A contract leaves resources out. */
function resourceChanges(was: JsonObject[], now: JsonObject[]): Change[] {
  const byUri = (list: JsonObject[]) => new Map(list.map((item) => [item.uri, sortKeys(item)]));
  const [before, after] = [byUri(was), byUri(now)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((uri) => !isSame(before.get(uri) ?? null, after.get(uri) ?? null))
    .map((uri) => ({
      class: 'breaking',
      subject: `resource ${uri}`,
      what: after.has(uri) ? 'changed' : 'was removed',
    }));
}

/** `linked` has the folder of each package that the output expects to be installed beside it. */
export const checkOutput = (
  output: FormatOutput,
  source: Offer,
  env: Variables,
  linked: Record<string, string>,
): Promise<void> =>
  inEmptyFolder(async (temporary) => {
    const folder = join(temporary, 'out');
    writeFiles(folder, output.files);
    for (const [name, target] of Object.entries(linked)) {
      const link = join(folder, 'node_modules', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(target, link, 'junction');
    }
    const started = await output.start(folder, { ...env, MCPRIG_HOME: join(temporary, 'home'), NODE_PATH: undefined });
    const packed = await offerOf(started.target)
      .catch((error) => {
        if (!(error instanceof ToolkitError)) throw error;
        throw new ToolkitError({
          code: 'pack.not-started',
          blame: 'peer',
          message: `The source starts, but its packed form does not. ${error.message}`,
          fix: 'Add --include for a file that it lacks, or --external for a package that cannot be bundled.',
          details: error.details ?? {},
        });
      })
      .finally(() => started.stop?.());
    const changes = [
      ...driftBetween(source.contract, packed.contract),
      ...resourceChanges(source.resources, packed.resources),
    ].filter((change) => !output.allows?.(change));
    if (changes.length === 0) return;
    throw new ToolkitError({
      code: 'pack.differs',
      blame: 'peer',
      message: `The packed server does not offer what the source does:${changes.map(({ subject, what }) => `\n  ${subject}: ${what}`).join('')}`,
      fix: 'Add --include for a file that it lacks. If the lists are meant to differ at each start, add --no-check.',
    });
  });
