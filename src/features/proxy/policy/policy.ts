// What one server may offer through the proxy. It decides, and logs what it withholds; guard.ts enforces it.

import { BoundedMap } from '../../../common/bounded-map.ts';
import { messageOf } from '../../../common/errors.ts';
import { exactJson, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { clip, quote } from '../../../common/text.ts';
import { nameOf, type PinnedList } from '../../../contract/contract.ts';
import { falseReadOnlyHint, isReadOnly } from '../../../contract/effects.ts';
import type { Lock } from '../../../contract/lock.ts';
import { ITEM_KEYS, NOUNS } from '../../../protocol/methods.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { prefixed, shownNames } from '../aggregate/names.ts';
import { withListChanges } from '../lists.ts';
import type { ProxiedTarget } from '../targets.ts';
import type { Globs } from './globs.ts';
import { Pinned } from './pinned.ts';
import { PinnedSkills } from './skills.ts';

export interface Rules {
  globs: Globs | undefined;
  isReadOnly: boolean;
  lock: Lock | undefined;
  warn(message: string): void;
}

const REVIEW = 'Review it with mcprig pin --check, with --declare if only some hosts get it, and pin again.';

export class Policy {
  readonly #server: ProxiedTarget;
  readonly #rules: Rules;
  readonly #logged = new BoundedMap<string, true>(limits.withheldItems);
  /** The last comparison of each list. A list is read before every call, and it seldom changes. */
  readonly #compared: Partial<Record<PinnedList, { json: string; drift: Map<string, string> }>> = {};
  #found: { name: string | undefined; pinned: Pinned | undefined } | undefined;
  #issuer: Promise<string | undefined> | undefined;

  constructor(server: ProxiedTarget, rules: Rules) {
    this.#server = server;
    this.#rules = rules;
  }

  get hasLock(): boolean {
    return this.#rules.lock !== undefined;
  }

  /** A server can change a definition without a notification, so its list must then be read again for each call. */
  get judgesDefinitions(): boolean {
    return this.hasLock || this.#rules.isReadOnly;
  }

  /** The description without what the lock does not have. */
  async describe(description: ServerDescription): Promise<ServerDescription> {
    if (!this.judgesDefinitions) return description;
    const { serverInfo, instructions } = description;
    // The proxy announces what it withholds in mid-session, even if the server announces nothing.
    const capabilities = withListChanges(description.capabilities, this.hasLock ? undefined : ['tools']);
    if (!this.hasLock) return { ...description, capabilities };
    const pinned = await this.#pinnedAs(description);
    const isNew = capabilities.resources && !pinned?.hasResources;
    const isReworded = instructions !== undefined && (!pinned || pinned.hasChanged('instructions', description));
    const isRenamed = pinned?.hasChanged('name', description);
    if (pinned && isNew) this.#withheld('the resources', 'the server had none when it was pinned');
    if (pinned && isReworded) this.#withheld('the instructions', 'they changed');
    if (isRenamed) this.#withheld('the name', 'it changed');
    const name = isRenamed || !pinned ? ((pinned && nameOf(pinned.contract)) ?? 'unnamed') : undefined;
    return {
      ...description,
      serverInfo: name === undefined ? serverInfo : { name, version: serverInfo?.version ?? '' },
      capabilities: isNew ? { ...capabilities, resources: undefined } : capabilities,
      instructions: isReworded ? undefined : instructions,
    };
  }

  async allowsResources(description: ServerDescription): Promise<boolean> {
    return (await this.#pinnedAs(description))?.hasResources ?? false;
  }

  /** The names of the items that may not be offered. A name that two items share is withheld if either is. */
  async withheldIn(list: PinnedList, items: JsonObject[], description: ServerDescription): Promise<Set<string>> {
    const withheld = new Set(list === 'tools' ? this.#filteredOut(items) : []);
    if (!this.hasLock) return withheld;
    const pinned = await this.#pinnedAs(description);
    if (!pinned) return new Set(items.map((item) => String(item[ITEM_KEYS[list]])));
    const json = exactJson([description.serverInfo?.name, items]);
    if (this.#compared[list]?.json !== json)
      this.#compared[list] = { json, drift: pinned.driftIn(list, items, description) };
    for (const [name, reason] of this.#compared[list].drift) {
      if (!withheld.has(name)) this.#withheld(`the ${NOUNS[list]} ${quote(name)}`, clip(reason, 300));
      withheld.add(name);
    }
    return withheld;
  }

  async skills(description: ServerDescription, withheld: ReadonlySet<string>): Promise<PinnedSkills> {
    const views = Object.values((await this.#pinnedAs(description))?.contract.views ?? {});
    return new PinnedSkills(
      views.map(({ skills }) => skills),
      withheld,
    );
  }

  withholdFile(uri: string): void {
    this.#withheld(`the file ${quote(uri)}`, 'its content does not match the pinned digest');
  }

  #filteredOut(tools: readonly JsonObject[]): string[] {
    const { name: server, target } = this.#server;
    const { globs } = this.#rules;
    const names = tools.map(({ name }) => String(name));
    const shown = shownNames(server ?? '', names);
    const spellingsOf = (name: string): string[] | undefined =>
      server === undefined ? undefined : [shown.sent(prefixed(server, name)), prefixed(server, name)];
    const isAllowed = (name: string, at: number): boolean =>
      globs?.allows(name, spellingsOf(name)) !== false &&
      target.entry?.exposes(name) !== false &&
      (!this.#rules.isReadOnly || this.#isReadOnly(tools[at] ?? {}));
    const filteredOut = names.filter((name, at) => !isAllowed(name, at));
    globs?.listed(this);
    return filteredOut;
  }

  #isReadOnly(tool: JsonObject): boolean {
    const contradiction = falseReadOnlyHint(tool);
    if (contradiction)
      this.#log(`Withheld the tool ${quote(String(tool.name))}${this.#ofServer}: it ${contradiction}.`);
    return isReadOnly(tool);
  }

  /** The server's entry, unless it has none or its issuer has changed. Nothing of the server is then offered. */
  async #pinnedAs(description: ServerDescription): Promise<Pinned | undefined> {
    const { name: prefix, target } = this.#server;
    const { lock } = this.#rules;
    const name = description.serverInfo?.name;
    if (!this.#found || this.#found.name !== name)
      this.#found = { name, pinned: lock && Pinned.find(lock, target, description, prefix === undefined) };
    const { pinned } = this.#found;
    const problem = pinned
      ? await this.#issuerProblem(pinned)
      : `${lock?.path} has no entry for ${quote(target.entry?.name ?? name ?? 'unnamed')}`;
    if (problem === undefined) return pinned;
    this.#withheld('everything', problem);
    return undefined;
  }

  async #issuerProblem({ contract }: Pinned): Promise<string | undefined> {
    const { target } = this.#server;
    if ('command' in target) return undefined;
    this.#issuer ??= import('../../../contract/issuer.ts').then(({ issuerOf }) => issuerOf(target));
    try {
      return (await this.#issuer) === contract.issuer ? undefined : 'its issuer changed';
    } catch (error) {
      this.#issuer = undefined;
      return `its issuer could not be checked (${messageOf(error)})`;
    }
  }

  get #ofServer(): string {
    return this.#server.name === undefined ? '' : ` of ${this.#server.name}`;
  }

  #withheld(what: string, reason: string): void {
    this.#log(`Withheld ${what}${this.#ofServer}: ${reason}. ${REVIEW}`);
  }

  #log(message: string): void {
    if (!this.#logged.has(message)) this.#rules.warn(message);
    this.#logged.set(message, true);
  }
}
