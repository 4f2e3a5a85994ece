// Finds a live server's entry in the lock, and ignores differences caused only by how we connected.
import { realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { crypto } from '../common/crypto.ts';
import { exactJson, parseExact } from '../common/json.ts';
import { eraOf, type Revision } from '../protocol/revisions.ts';
import { isUrl } from '../secrets/values.ts';
import { credentialsOf, type ParsedTarget } from '../targets/target.ts';
import { type Contract, nameOf, PINNED_LISTS } from './contract.ts';
import { type Change, driftBetween } from './drift.ts';
import { redactedEarlier } from './earlier-redaction.ts';
import type { Lock } from './lock.ts';

export interface Live {
  target: ParsedTarget;
  contract: Contract;
  /** The revisions that were tried. */
  tried: readonly Revision[];
}

export interface Match {
  key: string;
  changes: Change[];
}

export const keyOf = ({ target, contract }: Live): string => target.entry?.name ?? nameOf(contract) ?? 'unnamed';

const mapStrings = <T>(value: T, change: (text: string) => string): T =>
  parseExact(exactJson(value, undefined, (_key, item) => (typeof item === 'string' ? change(item) : item))) as T;

const digests = new Map<string, string>();

/**
 * With a plain marker, a server could change what the model reads by making it look like a secret.
 * The hash is slow, so that a real password cannot be guessed from a committed lock.
 */
function withDigest(found: string): string {
  if (!digests.has(found)) digests.set(found, crypto().scryptSync(found, 'mcprig lock', 6).toString('hex'));
  return `[redacted ${digests.get(found)}]`;
}

/** Text that is already in the lock is not redacted: a local secret such as `postgres` may also be an ordinary word. */
export function redactorFor(target: ParsedTarget, pinned: Contract | undefined, revisions: readonly Revision[] = []) {
  const credentials = credentialsOf(target);
  const templates = Object.values(pinned?.views ?? {}).flatMap((view) => Object.keys(view.resourceTemplates));
  const known = new Set<string>([...revisions, ...templates]);
  mapStrings(pinned ?? null, (text) => known.add(text) && text);
  const pinnedForm = (text: string): string | undefined =>
    known.has(text) ? text : pinned && [redactedEarlier(text, credentials)].find((form) => known.has(form));
  return {
    safeText: (text: string): string =>
      pinnedForm(text) ?? credentials.text(text, isUrl(text) ? undefined : withDigest),
    // A template's URI is its key. Text in braces is a variable, not a secret, even after `?key=`.
    safeUri: (uri: string): string =>
      pinnedForm(uri) ??
      uri.replace(/\{[^}]*\}|([^{]+)/g, (part, literal) => (literal ? credentials.text(part) : part)),
  };
}

function redacted({ target, contract }: Live, pinned: Contract | undefined): Contract {
  const { safeText, safeUri } = redactorFor(target, pinned, contract.revisions);
  const safe = mapStrings(contract, safeText);
  for (const view of Object.values(safe.views))
    view.resourceTemplates = Object.fromEntries(
      Object.entries(view.resourceTemplates).map(([uri, template]) => [safeUri(uri), template]),
    );
  return safe;
}

/** The live contract, with pinned values for the parts that this run could not see. */
export function completed(live: Live, pinned: Contract | undefined): Contract {
  const now = redacted(live, pinned);
  if (!pinned) return now;
  const unseen = pinned.revisions.filter((revision) => !live.tried.includes(revision));
  const kept = unseen.map(eraOf).map((era) => [era, pinned.views[era]]);
  return {
    revisions: [...now.revisions, ...unseen].sort().reverse(),
    // Over stdio no server has an issuer.
    issuer: 'command' in live.target ? pinned.issuer : now.issuer,
    views: { ...Object.fromEntries(kept), ...now.views },
  };
}

const itemNames = ({ views }: Contract): string[] =>
  Object.values(views).flatMap((view) =>
    PINNED_LISTS.flatMap((list) => Object.keys(view[list]).map((name) => list + name)),
  );

function resembles(pinned: Contract, live: Contract): boolean {
  const [was, now] = [new Set(itemNames(pinned)), new Set(itemNames(live))];
  return 2 * [...was].filter((name) => now.has(name)).length > Math.max(was.size, now.size);
}

/**
 * Served modules may take their folder's name. If the lock is in that folder, the name depends on the checkout and is
 * not drift.
 */
function isOwnCheckout({ target, contract }: Live, { path }: Lock): boolean {
  const folder = realpathSync(dirname(resolve(path)));
  const served = target.hosted && 'args' in target && realpathSync(String(target.args?.[2]));
  return served === folder && nameOf(contract) === basename(folder);
}

/** With `isExpected`, the lock should have this server, so a lock with one entry always matches. */
export function findPinned(lock: Lock, live: Live, isExpected: boolean): Match | undefined {
  const name = nameOf(live.contract);
  const all = [...lock.servers];
  // A config may list one program under two names, so a config entry never matches another entry's key.
  const open = all.filter(([key, pinned]) => !live.target.entry || key === nameOf(pinned));
  const candidates = [
    all.filter(([key]) => key === keyOf(live)),
    open.filter(([, pinned]) => nameOf(pinned) === name),
    open.filter(([, pinned]) => resembles(pinned, live.contract)),
    isExpected && all.length === 1 ? open : [],
  ].find((found) => found.length > 0);
  const isRename = ({ subject, what }: Change): boolean => subject === 'server' && what === 'name changed';
  return candidates
    ?.map(([key, pinned]) => ({
      key,
      changes: driftBetween(pinned, completed(live, pinned)).filter(
        (change) => !(isRename(change) && isOwnCheckout(live, lock)),
      ),
    }))
    .sort((a, b) => a.changes.length - b.changes.length)[0];
}
