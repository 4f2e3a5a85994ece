// A conformance exam that works from what the survey found, and starts a process only when it must.

import type { Check } from '../../checks/check.ts';
import { CheckContext } from '../../checks/harness/check-context.ts';
import type { Peer } from '../../checks/harness/peer.ts';
import type { Opening, Subject } from '../../checks/harness/subject.ts';
import { LIST_NAMES, LISTS } from '../../protocol/methods.ts';
import type { StdioTransport } from '../../transport/stdio.ts';
import type { Visit } from './examination.ts';

export type OwnCheck = Check<Probe>;

/** A request that the server is known to answer. Some lack ping, which no host minds. */
export function harmlessIn({ era, lists, answersPing }: Visit): string | undefined {
  if (answersPing) return 'ping';
  const list = LIST_NAMES.find((name) => lists[name]);
  return era === 'modern' ? 'server/discover' : list && LISTS[list];
}

/** Its `capabilities` stay unknown, so no check sends `tools/call`. */
export class Probe extends CheckContext {
  readonly #visit: Visit;
  readonly #shakesAgain: boolean;
  #inherited: StdioTransport | undefined;
  #opensBare = false;
  /** A check has the process in use in place of a new one, and must not end it. */
  #isLent = false;

  /** `inherited` is a running process to use first. */
  constructor(subject: Subject, visit: Visit, shakesAgain: boolean, inherited?: StdioTransport) {
    super(subject, visit.protocolVersion);
    this.#visit = visit;
    this.#shakesAgain = shakesAgain;
    this.#inherited = inherited;
    this.isFirst = true;
  }

  override get harmless(): string {
    return harmlessIn(this.#visit) ?? 'ping';
  }

  /** With no capabilities, so that the server has no question to ask and wait on. */
  override open(opening: Opening): Promise<Peer> {
    const plain = { ...opening, bare: this.#opensBare, capabilities: {} };
    const link = this.#inherited;
    this.#opensBare = false;
    this.#inherited = undefined;
    return link ? super.open({ ...plain, link }).catch(() => super.open(plain)) : super.open(plain);
  }

  /** A process of ours is disposable as it is. */
  override async reopen(opening: Opening = {}): Promise<Peer> {
    if (opening.bare && !this.#shakesAgain) {
      this.#opensBare = true;
      return super.reopen({ unjudged: true });
    }
    const peer = await (this.subject.transport === 'stdio' ? this.peer() : super.reopen(opening));
    this.#isLent = opening.bare === true;
    return peer;
  }

  override async close(): Promise<void> {
    if (this.#isLent) this.#isLent = false;
    else await super.close();
  }
}
