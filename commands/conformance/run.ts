import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readCases } from '../../src/checks/harness/cases.ts';
import type { TranscriptEvent } from '../../src/checks/transcript.ts';
import { usageError } from '../../src/common/errors.ts';
import { readTextFile } from '../../src/common/files.ts';
import { conformance } from '../../src/features/conformance/conformance.ts';
import { describeChecks } from '../../src/features/conformance/registry.ts';
import { UNOBSERVABLE } from '../../src/features/conformance/unobservable.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import { parseHeaders } from '../../src/targets/settings.ts';
import { type ParsedTarget, parseTarget } from '../../src/targets/target.ts';
import type { TransportName } from '../../src/transport/transport.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive } from '../flags/connection.ts';
import { recorderFor } from '../flags/record.ts';
import { LiveView } from '../terminal/render/live.ts';
import { reporter, reportFailure } from '../terminal/report-output.ts';
import type { ConformanceFlags } from './options.ts';
import { checksProgress, renderCheckList } from './render-checks.ts';

/** The server would also reject a mistyped token, and the check would pass by accident. */
function readToken(word: string, target: ParsedTarget, secrets: Redactor): string {
  if ('command' in target)
    throw usageError('usage', 'Tokens apply only to a URL.', 'Leave out --other-user-token and --foreign-token.');
  const { token = '' } = parseHeaders([`token: ${word}`], secrets);
  if (/^[^\s$"']+$/.test(token)) return token;
  throw usageError(
    'usage',
    'A token is empty, or contains a space, a quote or a $.',
    `Give it without "Bearer", or as '\${NAME}'.`,
  );
}

/** With an unusable file, the server would seem not to trust the listener. */
function readCertificate(path: string): string {
  const pem = readTextFile(path);
  try {
    if (new X509Certificate(pem).checkPrivateKey(createPrivateKey(pem))) return pem;
  } catch {
    // The same advice applies.
  }
  throw usageError(
    'usage',
    `${path} does not hold a certificate and its private key.`,
    'Put both into one PEM file, the key without a passphrase.',
  );
}

export async function runConformance(
  word: string | undefined,
  flags: ConformanceFlags,
  { command, secrets }: Invocation,
): Promise<Output> {
  if (flags.list) {
    const checks = describeChecks(flags.only);
    return { json: { checks, unobservable: UNOBSERVABLE }, render: () => renderCheckList(checks) };
  }
  const target = parseTarget({ ...flags, target: word, command, visit: browserIfInteractive(flags) }, secrets);
  const [otherUserToken, foreignToken] = [flags.otherUserToken, flags.foreignToken].map((given) =>
    given === undefined ? undefined : readToken(given, target, secrets),
  );
  const webhookCert = flags.webhookCert === undefined ? undefined : readCertificate(flags.webhookCert);
  const output = reporter(flags, secrets);
  const cases = flags.cases === undefined ? [] : readCases(flags.cases);
  for (const each of cases) for (const values of [each.arguments, each.answers]) secrets.addSecretsOf(textsOf(values));
  const view = new LiveView(secrets);
  await installFirst(target, view.note);
  const recorder = await recorderFor(flags, secrets, view.warning);
  const onConnection = (transport: TransportName) => {
    const record = recorder?.conversation(transport);
    return (event: TranscriptEvent): void => {
      record?.(event);
      if (flags.trace && event.kind !== 'end') view.wire(event);
    };
  };
  const progress = await checksProgress(flags);
  const { era, protocol, allRevisions, only, allowCalls, allowMalformed, seed, timeout, maxTime = timeout } = flags;
  const { revisionsLeftOut, ...findings } = await conformance(target, {
    ...{ era, protocol, allRevisions, only, allowCalls, allowMalformed, seed, cases, otherUserToken, foreignToken },
    ...{ timeoutMs: timeout, startMs: timeout, callMs: maxTime, webhookCert },
    ...progress,
    onConnection,
  })
    .finally(progress.end)
    .catch((error) => reportFailure(error, 'Conformance', flags, secrets));
  recorder?.close();
  return output(findings, {
    partial: Boolean(only ?? protocol) || era === 'modern' || era === 'legacy',
    revisionsLeftOut,
    showPassed: Boolean(only),
    sources: command ?? [word],
  });
}

const textsOf = (values: object = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => typeof value === 'string'));
