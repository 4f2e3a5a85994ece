import { broken } from '../../checks/check.ts';
import { driftResults, notInLock } from '../../checks/drift.ts';
import type { Findings } from '../../checks/report/report.ts';
import type { Client, ConnectOptions } from '../../client/index.ts';
import { type Contract, contractOf, type ListedServer, PINNED_LISTS } from '../../contract/contract.ts';
import { type Change, driftBetween } from '../../contract/drift.ts';
import type { DriftClass } from '../../contract/drift-classes.ts';
import { readLock, requireLock, updateLock } from '../../contract/lock.ts';
import { completed, findPinned, keyOf, type Live } from '../../contract/match.ts';
import { survey } from '../../contract/survey.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import { tolerantList } from '../probe/overview.ts';
import { checkTypes } from './types.ts';

/** Loads the HTTP client only for a URL target. */
export const issuerAt = async (target: ParsedTarget): Promise<string | undefined> =>
  'command' in target ? undefined : (await import('../../contract/issuer.ts')).issuerOf(target);

async function observe(target: ParsedTarget, options: ConnectOptions): Promise<Live> {
  const warn = (message: string): void => options.onWarning?.(message);
  const visit = async (client: Client): Promise<ListedServer> => {
    const { era, server, capabilities, instructions } = client;
    const lists = await Promise.all(
      PINNED_LISTS.map(async (list) => [list, await tolerantList(client, list, { warn })]),
    );
    return { era, server, capabilities, instructions, lists: Object.fromEntries(lists) };
  };
  const { visits, revisions, tried, interruption } = await survey(target, { options, visit });
  if (interruption) throw interruption;
  return { target, tried, contract: contractOf(visits, revisions, await issuerAt(target)) };
}

export interface Pinned {
  key: string;
  contract: Contract;
  /** Absent for a server that is new to the lock. */
  changes: Change[] | undefined;
  /** Another entry that may be this server under an earlier name. */
  similarKey: string | undefined;
}

export async function pin(target: ParsedTarget, path: string, options: ConnectOptions): Promise<Pinned> {
  // Reject an invalid lock before the server is started.
  readLock(path);
  const live = await observe(target, options);
  const { earlier, ...pinned } = await updateLock(path, (lock) => {
    const match = target.entry ? undefined : findPinned(lock, live, false);
    const isRenamed = match?.changes.some(({ what }) => what === 'name changed');
    // An entry with the same name keeps its key. One that only looks similar may be another server, so it is kept too.
    const key = match && !isRenamed ? match.key : keyOf(live);
    const earlier = lock.servers.get(key);
    const contract = completed(live, earlier);
    lock.servers.set(key, contract);
    return { key, contract, earlier, similarKey: key === match?.key ? undefined : match?.key };
  });
  return { ...pinned, changes: earlier && driftBetween(earlier, pinned.contract) };
}

export async function checkPin(
  target: ParsedTarget,
  path: string,
  options: ConnectOptions,
  { failOn, types }: { failOn?: readonly DriftClass[]; types?: string } = {},
): Promise<Findings> {
  const lock = requireLock(path);
  const live = await observe(target, options);
  const match = findPinned(lock, live, true);
  return {
    title: `${keyOf(live)} against ${path}`,
    sections: [{ id: 'pin', title: 'Pin', data: { lock: path, server: match?.key, changes: match?.changes ?? [] } }],
    checks: [
      ...(match ? driftResults(lock, match, failOn) : notInLock(lock, live, broken)),
      ...(types === undefined ? [] : [checkTypes(types, lock, match && lock.servers.get(match.key))]),
    ],
  };
}
