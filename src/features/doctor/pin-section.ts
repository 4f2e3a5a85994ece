import { broken, skip, untested, type Verdict, warn } from '../../checks/check.ts';
import { driftResults, notInLock, withoutDrift } from '../../checks/drift.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { installedFile, requireNow, VERSION } from '../../common/installation.ts';
import { plural } from '../../common/text.ts';
import { contractOf, PINNED_LISTS } from '../../contract/contract.ts';
import type { Change } from '../../contract/drift.ts';
import type { DriftClass } from '../../contract/drift-classes.ts';
import type { Lock } from '../../contract/lock.ts';
import { findPinned } from '../../contract/match.ts';
import { EXTENSIONS } from '../../protocol/methods.ts';
import { REVISIONS } from '../../protocol/revisions.ts';
import { issuerAt } from '../pin/pin.ts';
import { type DoctorContext, declares, isUnknownMethod, NEEDS_SIGN_IN } from './context.ts';
import { asFinding } from './traffic-log.ts';

export interface LockOptions {
  lock: Lock;
  /** The user passed `--lock`, so the server is expected to be in it. */
  isNamed: boolean;
  failOn: readonly DriftClass[] | undefined;
}

export function pinFacts({ path, exists, servers }: Lock): Pick<Section, 'facts' | 'data'> {
  const { devDependencies } = requireNow(installedFile('package.json')) as { devDependencies: Record<string, string> };
  const official = Object.entries(devDependencies).filter(([name]) =>
    /^@modelcontextprotocol\/(conformance|ext-|sdk$|server$|client$)/.test(name),
  );
  const extensions = EXTENSIONS.map(({ id }) => id);
  return {
    facts: {
      lock: exists
        ? `${path}, with ${plural(servers.size, 'server')}: ${[...servers.keys()].join(', ')}`
        : `no ${path}; mcprig pin writes one`,
      mcprig: `${VERSION}, for ${REVISIONS.join(', ')}`,
      'mcprig supports': extensions.join(', '),
      'mcprig tested with': official.map(([name, version]) => `${name.replace(/.*\//, '')} ${version}`).join(', '),
    },
    data: {
      lock: exists ? path : null,
      testedAgainst: { revisions: REVISIONS, extensions, packages: Object.fromEntries(official) },
    },
  };
}

/** `blocked` is the verdict to use if only part of the server could be read. */
export async function lockResults(
  context: DoctorContext,
  { lock, isNamed, failOn }: LockOptions,
  blocked: Verdict | undefined,
): Promise<{ checks: CheckResult[]; changes?: Change[] }> {
  const all = (verdict: Verdict) => ({ checks: withoutDrift(verdict, verdict) });
  const { survey, target } = context;
  if (!lock.exists) return all(skip('There is no lock.'));
  if (blocked || !survey) return all(blocked ?? NEEDS_SIGN_IN);
  // A missing list is drift, but a list that could not be read is not.
  const unread = survey.visits
    .flatMap((visit) => PINNED_LISTS.map((list) => declares(visit, list) && visit.failures[list]))
    .find((error) => error && !isUnknownMethod(error));
  if (unread) return all(untested(unread.message, 'Fix the list that fails first.'));
  try {
    const live = {
      target,
      tried: survey.tried,
      contract: contractOf(survey.visits, survey.revisions, await issuerAt(target)),
    };
    const match = findPinned(lock, live, isNamed);
    return match
      ? { checks: driftResults(lock, match, failOn), changes: match.changes }
      : { checks: notInLock(lock, live, isNamed ? broken : warn) };
  } catch (error) {
    const { message, fix } = asFinding(error);
    return all(untested(message, fix));
  }
}
