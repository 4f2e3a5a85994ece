// Compares what a server offers now with its entry in the lock, part by part.

import { groupBy } from '../../../common/group-by.ts';
import { type JsonObject, own } from '../../../common/json.ts';
import { type Contract, contractOf, type PinnedList, type View } from '../../../contract/contract.ts';
import { type Change, subjectOf } from '../../../contract/drift.ts';
import type { Lock } from '../../../contract/lock.ts';
import { findPinned, type Live, redactorFor } from '../../../contract/match.ts';
import { ITEM_KEYS } from '../../../protocol/methods.ts';
import type { Era } from '../../../protocol/revisions.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import type { ParsedTarget } from '../../../targets/target.ts';
import type { ProxiedTarget } from '../targets.ts';

type Lists = Partial<Record<PinnedList, readonly JsonObject[]>>;

const liveOf = (target: ParsedTarget, era: Era, description: ServerDescription, lists: Lists): Live => {
  const { serverInfo: server, capabilities, instructions } = description;
  const contract = contractOf([{ era, server, capabilities, instructions, lists }], [], undefined);
  return { target, contract, tried: [] };
};

/** A server's entry. Each era's view of it has been reviewed, so a part may match either. */
export class Pinned {
  readonly contract: Contract;
  readonly #key: string;
  readonly #lock: Lock;
  readonly #target: ParsedTarget;

  private constructor(lock: Lock, key: string, contract: Contract, target: ParsedTarget) {
    this.contract = contract;
    this.#key = key;
    this.#lock = lock;
    this.#target = target;
  }

  /** Finds the entry as `pin --check` does. For a single server, a lock's only entry matches under any name. */
  static find(lock: Lock, { name, target, otherNames }: ProxiedTarget, description: ServerDescription) {
    // A pin under the name of another entry in the config is that entry's, whatever name this server reports.
    const servers = new Map([...lock.servers].filter(([key]) => !otherNames.includes(key)));
    const isExpected = name === undefined && servers.size === lock.servers.size;
    const key = findPinned({ ...lock, servers }, liveOf(target, 'modern', description, {}), isExpected)?.key;
    const contract = key === undefined ? undefined : lock.servers.get(key);
    return key === undefined || !contract ? undefined : new Pinned(lock, key, contract, target);
  }

  get hasResources(): boolean {
    return Object.values(this.contract.views).some(({ capabilities }) => capabilities.resources);
  }

  /** Whether the server's `name` or `instructions` differ from the pin. */
  hasChanged(field: 'name' | 'instructions', description: ServerDescription): boolean {
    const isAboutIt = ({ subject, what }: Change): boolean => subject === 'server' && what === `${field} changed`;
    return this.#compare(description, {}).every(({ changes }) => changes.some(isAboutIt));
  }

  /** Why each item does not match the pin, by its name. One that matches is absent. */
  driftIn(list: PinnedList, items: readonly JsonObject[], description: ServerDescription): Map<string, string> {
    const nameOf = (item: JsonObject): string => String(item[ITEM_KEYS[list]]);
    const keyOf = list === 'resourceTemplates' ? redactorFor(this.#target, this.contract).safeUri : String;
    const byKey = groupBy(items, (item) => keyOf(nameOf(item)));
    const unique = [...byKey.values()].flatMap((same) => (same.length === 1 ? same : []));
    const compared = this.#compare(description, { [list]: unique }).map(({ view, changes }) => {
      const bySubject = groupBy(changes, ({ subject }) => subject);
      return (key: string): string | undefined =>
        own(view[list], key)
          ? bySubject
              .get(subjectOf(list, key))
              ?.map(({ what }) => what)
              .join('; ')
          : 'it is not in the lock';
    });
    const drift = new Map<string, string>();
    for (const [key, same] of byKey) {
      const reasons = same.length > 1 ? ['it is listed twice'] : compared.map((driftOf) => driftOf(key));
      if (list === 'skills' && same[0]?.resources === 'dynamic')
        reasons.fill('it is dynamic, so it has no digests to pin');
      if (!reasons.includes(undefined))
        for (const item of same) drift.set(nameOf(item), reasons[0] ?? 'it is not in the lock');
    }
    return drift;
  }

  #compare(description: ServerDescription, lists: Lists): { view: View; changes: Change[] }[] {
    return (Object.entries(this.contract.views) as [Era, View][]).flatMap(([era, view]) => {
      const servers = new Map([[this.#key, { revisions: [], views: { [era]: view } }]]);
      const match = findPinned({ ...this.#lock, servers }, liveOf(this.#target, era, description, lists), true);
      return match ? { view, changes: match.changes } : [];
    });
  }
}
