// Runs the active checks in the newest revision of each era that the server supports, or in all of them.

import { blockedBy, type Check, orVerdict, type RunOptions, runChecks } from '../../checks/check.ts';
import { checkAllowedNames, distrustedTools } from '../../checks/harness/calls.ts';
import { type ActiveCheck, CheckContext } from '../../checks/harness/check-context.ts';
import { RESPONSE_ID } from '../../checks/harness/server-under-test.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { brokenFor, resultIn, ruleIn, skipVerdict } from '../../checks/rule.ts';
import { dig } from '../../common/json.ts';
import { MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import type { Scope, Survey } from './survey.ts';

export interface Progress extends RunOptions {
  onRevision?(revision: Revision, checks: number): void;
}

async function checkRevision(
  context: CheckContext,
  checks: readonly ActiveCheck[],
  progress: Progress,
): Promise<CheckResult[]> {
  const { revision, server, capabilities } = context;
  const runnable = checks.map((check): Check<CheckContext> => {
    // A server whose capabilities are unknown has declared no extension, so it may not be sent one's methods.
    const known = capabilities ?? (check.declared?.[0] === 'extensions' ? {} : undefined);
    const exempt = skipVerdict(check, { revision, transport: server.transport, capabilities: known });
    return {
      ...ruleIn(revision, check),
      needs: exempt ? undefined : check.needs,
      run: exempt ? () => exempt : check.run,
    };
  });
  progress.onRevision?.(revision, runnable.length);
  if (context.isFirst) await orVerdict(checkAllowedNames(context));
  return (await runChecks(runnable, context, progress)).map((result) => ({ ...result, revision }));
}

/** Whether the reply to the handshake for the newest legacy revision shows that one for `revision` would fail. */
function isRuledOut(revision: Revision, { server, supportsModern }: Survey, { allRevisions }: Scope): boolean {
  const { handshake } = server;
  if (!handshake || revision === MODERN) return false;
  if (!handshake.isAnswered && handshake.status === undefined) return supportsModern;
  if (allRevisions) return false;
  // The revision that the server offered instead may not be its newest.
  if (handshake.result) return revision === NEWEST_LEGACY && handshake.result.protocolVersion !== revision;
  // Some servers reject an unsupported revision instead of offering another, and not all of them list theirs.
  const supported = dig(handshake.error, 'data', 'supported');
  return Array.isArray(supported) && !supported.includes(revision);
}

export async function checkRevisions(found: Survey, active: readonly ActiveCheck[], options: Scope & Progress) {
  const { server, candidates, failure, isAuthOnly } = found;
  const results: CheckResult[] = [];
  const contexts: CheckContext[] = [];
  const unreached: Revision[] = [];
  const revisionsLeftOut: Revision[] = [];
  let notCalled: string | undefined;
  for (const revision of candidates) {
    if (!options.allRevisions && contexts.some(({ isModern }) => !isModern)) {
      revisionsLeftOut.push(revision);
      continue;
    }
    if (isRuledOut(revision, found, options)) continue;
    const context = new CheckContext(server, revision);
    context.isFirst = contexts.length === 0;
    try {
      if (!isAuthOnly && !(await context.begin())) {
        const { isAnswered, status, gatewayVerdict } = context.openingReply ?? {};
        if (gatewayVerdict || (!isAnswered && (status ?? 500) >= 500)) unreached.push(revision);
        if (!failure || isAnswered || !server.hasWrongResponseIds) continue;
        // No response can be matched to its request, so every other handshake would time out too.
        results.push(...active.map((check) => resultIn(revision, check, blockedBy(RESPONSE_ID))));
        break;
      }
      contexts.push(context);
      if (!isAuthOnly) notCalled ??= brokenFor(await distrustedTools(context))?.message;
      results.push(...(await checkRevision(context, active, options)));
    } finally {
      for (const undo of context.atEnd) await undo();
      await context.close();
    }
  }
  await server.closeSpare();
  return { results, contexts, unreached, revisionsLeftOut, notCalled };
}
