// Runs the passive checks over transcripts, a frame at a time, and keeps only counts and each first offence.
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { plural } from '../../common/text.ts';
import { type Revision, within } from '../../protocol/revisions.ts';
import type { TransportName } from '../../transport/transport.ts';
import { broken, pass, untested, type Verdict } from '../check.ts';
import type { CheckResult, Evidence } from '../report/report.ts';
import { exemption, mergeRevisions, resultIn } from '../rule.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { PASSIVE_CHECKS } from './checks.ts';
import { Conversation } from './conversation.ts';
import type { PassiveCheck, Seen } from './seen.ts';

interface Tally {
  held: number;
  offences: number;
  first?: Verdict;
  subjects: Set<string>;
}

/** All that was seen in one revision on one transport. */
interface Ledger {
  revision: Revision;
  transport: TransportName;
  capabilities: JsonObject | undefined;
  checks: PassiveCheck[];
  tallies: Map<PassiveCheck, Tally>;
}

/** For marking the frame in a timeline. */
export type OnOffence = (id: string, message: string) => void;

function evidenceOf({ request, exchange, frame }: Seen): Evidence[] {
  const sent = request?.frame ?? exchange?.frame;
  return [...(sent === undefined ? [] : [{ label: 'sent', text: sent }]), { label: 'received', text: frame }];
}

function verdictOf(check: PassiveCheck, ledger: Ledger): Verdict {
  const { held = 0, offences = 0, first, subjects = [] } = ledger.tallies.get(check) ?? {};
  if (first) {
    const message = offences > 1 ? `${first.message} Seen in ${offences} frames.` : first.message;
    return { ...first, message, subjects: [...subjects] };
  }
  if (held > 0) return pass(`Held in ${plural(held, 'frame')}.`);
  const wants = check.wants ?? 'Nothing to do: the server sent no frame of this kind.';
  return exemption(check, ledger) ?? untested('No frame put it to the test.', wants);
}

export class PassiveJudge {
  readonly #checks: readonly PassiveCheck[];
  readonly #ledgers = new Map<string, Ledger>();
  readonly #onOffence: OnOffence | undefined;

  /** `onOffence` hears of every offence while the event that holds it is being added. */
  constructor({
    checks = PASSIVE_CHECKS,
    onOffence,
  }: { checks?: readonly PassiveCheck[]; onOffence?: OnOffence } = {}) {
    this.#checks = checks;
    this.#onOffence = onOffence;
  }

  /** Gives what takes the events of one conversation, in order. Any number can be watched at once. */
  watch(transport: TransportName, revision?: Revision): (event: TranscriptEvent) => void {
    const conversation = new Conversation(transport, (seen) => this.#judge(seen), revision);
    return (event) => conversation.add(event);
  }

  /** One row a check, for all that was seen so far. With no frame from a server, there are none. */
  results(): CheckResult[] {
    const ledgers = [...this.#ledgers.values()];
    return mergeRevisions(
      this.#checks.flatMap((check) =>
        ledgers.map((ledger) => resultIn(ledger.revision, check, verdictOf(check, ledger))),
      ),
    );
  }

  #ledgerOf(revision: Revision, transport: TransportName): Ledger {
    const key = revision + transport;
    let ledger = this.#ledgers.get(key);
    if (!ledger) {
      const checks = this.#checks.filter(
        (check) => within(revision, check) && (check.transport ?? transport) === transport,
      );
      ledger = { revision, transport, capabilities: undefined, checks, tallies: new Map() };
      this.#ledgers.set(key, ledger);
    }
    return ledger;
  }

  #judge(seen: Seen): void {
    const ledger = this.#ledgerOf(seen.revision, seen.conversation.transport);
    ledger.capabilities = seen.conversation.known.capabilities ?? ledger.capabilities;
    for (const check of ledger.checks) {
      if (!check.on.includes(seen.sort) || check.methods?.includes(seen.method) === false) continue;
      const judgement = check.judge(seen);
      if (judgement === undefined) continue;
      const tally: Tally = ledger.tallies.get(check) ?? { held: 0, offences: 0, subjects: new Set() };
      ledger.tallies.set(check, tally);
      if (judgement === true) {
        tally.held++;
        continue;
      }
      const verdict = typeof judgement === 'string' ? broken(judgement) : judgement;
      tally.offences++;
      tally.first ??= { ...verdict, evidence: verdict.evidence ?? evidenceOf(seen) };
      for (const subject of verdict.subjects ?? [])
        if (tally.subjects.size < limits.rememberedRequests) tally.subjects.add(subject);
      this.#onOffence?.(check.id, verdict.message);
    }
  }
}
