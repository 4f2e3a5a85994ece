// What one server may offer through the proxy. It decides, and logs what it withholds; guard.ts enforces it.

import { BoundedMap } from '../../../common/bounded-map.ts';
import { messageOf } from '../../../common/errors.ts';
import { exactJson, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { clip, listed, plural, quote, shellWord } from '../../../common/text.ts';
import { nameOf, type PinnedList } from '../../../contract/contract.ts';
import { falseReadOnlyHint, isReadOnly } from '../../../contract/effects.ts';
import type { Lock } from '../../../contract/lock.ts';
import { ITEM_KEYS, NOUNS } from '../../../protocol/methods.ts';
import type { NameMap } from '../../../sampling/tool-names.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { prefixed, shownNames } from '../aggregate/names.ts';
import { withListChanges } from '../lists.ts';
import type { ProxiedTarget } from '../targets.ts';
import type { Globs, ToolNames } from './globs.ts';
import { Pinned } from './pinned.ts';
import { PinnedSkills } from './skills.ts';

export interface Rules {
  globs: Globs | undefined;
  isReadOnly: boolean;
  lock: Lock | undefined;
  /** The working folder, for a command that the user may run in another. */
  folder: string | undefined;
  warn(message: string): void;
}

export class Policy {
  readonly #server: ProxiedTarget;
  readonly #rules: Rules;
  readonly #logged = new BoundedMap<string, true>(limits.withheldItems);
  /** The last comparison of each list. A list is read before every call, and it seldom changes. */
  readonly #compared: Partial<Record<PinnedList, { json: string; drift: Map<string, string> }>> = {};
  #found: { name: string | undefined; pinned: Pinned | undefined } | undefined;
  #toolNames: NameMap | undefined;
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
    const drift = [...this.#compared[list].drift].filter(([name]) => !withheld.has(name));
    this.#logDrift(list, drift);
    return new Set([...withheld, ...drift.map(([name]) => name)]);
  }

  /** Why an item cannot be used, under the name that the host knows it by. */
  refusalOf(list: PinnedList, name: string): string {
    const { name: server } = this.#server;
    const full = server === undefined || ITEM_KEYS[list] !== 'name' ? name : prefixed(server, name);
    const shown = (list === 'tools' && server !== undefined && this.#toolNames?.sent(full)) || full;
    const isLocked = this.#compared[list]?.drift.has(name) || (this.#found && !this.#found.pinned);
    return isLocked
      ? `The proxy's policy withholds the ${NOUNS[list]} ${quote(shown)}, which does not match the lock.`
      : `Unknown ${NOUNS[list]} ${quote(shown)}: the proxy's policy does not offer it.`;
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

  /** One line for all that is new to the log, since an upgrade changes many items at once. */
  #logDrift(list: PinnedList, drift: [name: string, reason: string][]): void {
    const [first, ...others] = drift.filter((item) => this.#isNew(exactJson([list, ...item])));
    if (!first) return;
    const names = listed([first, ...others].map(([name]) => quote(name)));
    const reason =
      others.length === 0
        ? `the ${NOUNS[list]} ${names}${this.#ofServer}: ${clip(first[1], 300)}`
        : `${plural(others.length + 1, NOUNS[list])}${this.#ofServer}, which are new or have changed: ${names}`;
    this.#rules.warn(`Withheld ${reason}. ${this.#review}`);
  }

  #filteredOut(tools: readonly JsonObject[]): string[] {
    const { name: server, target } = this.#server;
    const { globs } = this.#rules;
    const names = tools.map(({ name }) => String(name));
    const shown = shownNames(server ?? '', names);
    this.#toolNames = shown;
    const namesOf = (own: string): ToolNames => ({
      own,
      shown: server === undefined ? own : shown.sent(prefixed(server, own)),
      prefix: server,
      configName: target.entry?.name,
    });
    const isAllowed = (name: string, at: number): boolean =>
      globs?.allows(namesOf(name)) !== false &&
      target.entry?.asWritten.exposes(name) !== false &&
      (!this.#rules.isReadOnly || this.#isReadOnly(tools[at] ?? {}));
    const filteredOut = names.filter((name, at) => !isAllowed(name, at));
    globs?.listed(this);
    if (this.#rules.isReadOnly && tools.length > 0 && !tools.some(isReadOnly))
      this.#log(
        `--read-only offers 0 of ${plural(tools.length, 'tool')}${this.#ofServer}: none has a readOnlyHint that fits it. To use them, give the server a proxy without --read-only, and choose its tools with --include.`,
      );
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
    const { target } = this.#server;
    const { lock } = this.#rules;
    const name = description.serverInfo?.name;
    if (!this.#found || this.#found.name !== name)
      this.#found = { name, pinned: lock && Pinned.find(lock, this.#server, description) };
    const { pinned } = this.#found;
    const problem = pinned && (await this.#issuerProblem(pinned));
    if (pinned && problem === undefined) return pinned;
    if (problem) this.#withheld('everything', problem);
    else
      this.#log(
        `Withheld everything${this.#ofServer}: ${lock?.path} has no entry for ${quote(target.entry?.name ?? name ?? 'unnamed')}. To pin it, run: ${this.#pinCommand()}`,
      );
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
    this.#log(`Withheld ${what}${this.#ofServer}: ${reason}. ${this.#review}`);
  }

  get #review(): string {
    return `Review the change, and pin again to accept it. Add --declare if only some hosts get it. Run: ${this.#pinCommand('--check')}`;
  }

  #pinCommand(...flags: string[]): string {
    const { lock, folder } = this.#rules;
    const words = [...flags, '--lock', shellWord(lock?.path ?? ''), this.#server.commandLine];
    return `${folder ? `cd ${shellWord(folder)} && ` : ''}mcprig pin ${words.join(' ')}`;
  }

  #isNew(key: string): boolean {
    const isNew = !this.#logged.has(key);
    this.#logged.set(key, true);
    return isNew;
  }

  #log(message: string): void {
    if (this.#isNew(message)) this.#rules.warn(message);
  }
}
