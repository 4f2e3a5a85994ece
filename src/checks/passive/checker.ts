// Runs the passive checks over transcripts, one frame at a time. It keeps only counts and each check's first violation.
import { limits } from '../../common/limits.ts';
import { plural } from '../../common/text.ts';
import { isRevision, type Revision, type RevisionRange, within } from '../../protocol/revisions.ts';
import type { TransportName } from '../../transport/transport.ts';
import { broken, pass, type Verdict } from '../check.ts';
import type { CheckResult, Evidence } from '../report/report.ts';
import { mergeRevisions, type RuleScope, resultIn, skipVerdict } from '../rule.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { PASSIVE_CHECKS } from './checks.ts';
import { Conversation } from './conversation.ts';
import { ALLOW_CALLS, type Observation, type PassiveCheck } from './passive-check.ts';

interface Counts {
  passed: number;
  violations: number;
  first?: Verdict;
  subjects: Set<string>;
}

/** The results for one revision on one transport. */
interface RevisionResults extends RuleScope {
  checks: PassiveCheck[];
  countsByCheck: Map<PassiveCheck, Counts>;
}

/** Lets a timeline mark the frame. */
export type OnViolation = (id: string, message: string, result: CheckResult) => void;

function evidenceOf({ request, exchange, frame }: Observation): Evidence[] {
  const sent = request?.frame ?? exchange?.frame;
  return [...(sent === undefined ? [] : [{ label: 'sent', text: sent }]), { label: 'received', text: frame }];
}

function verdictOf(rule: PassiveCheck, group: RevisionResults): Verdict {
  const { passed = 0, violations = 0, first, subjects = [] } = group.countsByCheck.get(rule) ?? {};
  if (first) {
    const message = violations > 1 ? `${first.message} Seen in ${violations} frames.` : first.message;
    return { ...first, message, subjects: [...subjects] };
  }
  if (passed > 0) return pass(`Checked ${plural(passed, 'frame')}.`);
  const { unexercised } = rule;
  const needsTools = unexercised.fix === ALLOW_CALLS && { ...rule, declared: ['tools'], legacyDeclared: ['tools'] };
  return skipVerdict(rule, group) ?? (needsTools ? skipVerdict(needsTools, group) : undefined) ?? unexercised;
}

/** The items of the revisions that have the rule, if there are any: only they can say why it was skipped. */
export function inRevisionsOf<T extends { revision?: string | undefined }>(rule: RevisionRange, items: T[]): T[] {
  const applicable = items.filter(({ revision }) => isRevision(revision) && within(revision, rule));
  return applicable.length > 0 ? applicable : items;
}

export class PassiveChecker {
  readonly #checks: readonly PassiveCheck[];
  readonly #groups = new Map<string, RevisionResults>();
  readonly #onViolation: OnViolation | undefined;

  /** `onViolation` is called synchronously, while the event with the violation is being added. */
  constructor({
    checks = PASSIVE_CHECKS,
    onViolation,
  }: { checks?: readonly PassiveCheck[]; onViolation?: OnViolation } = {}) {
    this.#checks = checks;
    this.#onViolation = onViolation;
  }

  /** Returns the listener for the events of one conversation. Several conversations can be watched at once. */
  watch(transport: TransportName, revision?: Revision): (event: TranscriptEvent) => void {
    const conversation: Conversation = new Conversation(
      transport,
      (frame) => this.#check({ ...frame, conversation }),
      revision,
    );
    return (event) => conversation.add(event);
  }

  /** One row per check, for the frames seen so far. Empty if the server has sent none. */
  results(): CheckResult[] {
    const groups = [...this.#groups.values()];
    return mergeRevisions(
      this.#checks.flatMap((rule) =>
        inRevisionsOf(rule, groups).map((group) => resultIn(group.revision, rule, verdictOf(rule, group))),
      ),
    );
  }

  #groupOf(revision: Revision, transport: TransportName): RevisionResults {
    const key = revision + transport;
    let group = this.#groups.get(key);
    if (!group) {
      const checks = this.#checks.filter(
        (rule) => within(revision, rule) && (rule.transport ?? transport) === transport,
      );
      group = { revision, transport, capabilities: undefined, checks, countsByCheck: new Map() };
      this.#groups.set(key, group);
    }
    return group;
  }

  #check(observed: Observation): void {
    const group = this.#groupOf(observed.revision, observed.conversation.transport);
    group.capabilities = observed.conversation.serverState.capabilities ?? group.capabilities;
    for (const rule of group.checks) {
      if (!rule.on.includes(observed.kind) || rule.methods?.includes(observed.method) === false) continue;
      const outcome = rule.check(observed);
      if (outcome === undefined) continue;
      const counts: Counts = group.countsByCheck.get(rule) ?? { passed: 0, violations: 0, subjects: new Set() };
      group.countsByCheck.set(rule, counts);
      if (outcome === true) {
        counts.passed++;
        continue;
      }
      const verdict = typeof outcome === 'string' ? broken(outcome) : outcome;
      counts.violations++;
      counts.first ??= { ...verdict, evidence: verdict.evidence ?? evidenceOf(observed) };
      for (const subject of verdict.subjects ?? [])
        if (counts.subjects.size < limits.rememberedRequests) counts.subjects.add(subject);
      this.#onViolation?.(rule.id, verdict.message, resultIn(group.revision, rule, verdict));
    }
  }
}
