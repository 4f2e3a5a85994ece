// Compares a server's card with what the survey found. A host connects without the card, so only a leak is a failure.
import { CARD_PAGE, cardPublic, cardSchema } from '../../checks/card/checks.ts';
import { ServedCard } from '../../checks/card/served-card.ts';
import { asWarning, type Check, pass, runChecks, skip, type Verdict, warn } from '../../checks/check.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import { displayUrl, parseWebUrl, withoutFinalSlash } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import type { Survey } from '../../contract/survey.ts';
import { isRegistryName, type ServerCard } from '../../protocol/server-card.ts';
import { type HttpContext, surveyOf, type Visit } from './context.ts';

type Remote = NonNullable<ServerCard['remotes']>[number];

const placeOf = (url: URL | undefined): string | undefined => url && withoutFinalSlash(displayUrl(url));

const withDefaults = ({ url, variables }: Remote): string =>
  url.replace(/\{(\w+)\}/g, (whole, name) => variables?.[name]?.value ?? variables?.[name]?.default ?? whole);

function identityDifferences(card: ServerCard, { server }: Visit): string[] {
  // A server's own name is usually a short label, which a card's name cannot be.
  const name = typeof server?.name === 'string' && isRegistryName(server.name) ? server.name : undefined;
  const live = { name, version: server?.version, title: server?.title };
  return (['name', 'version', 'title'] as const).flatMap((field) => {
    const [claimed, actual] = [card[field], live[field]];
    return claimed !== undefined && typeof actual === 'string' && actual !== '' && claimed !== actual
      ? `The card has the ${field} ${quote(claimed)}, but the server says ${quote(actual)}.`
      : [];
  });
}

function remoteDifferences(remotes: Remote[], { revisions, tried }: Survey<Visit>): string[] {
  const remote = remotes.find(({ type }) => type === 'streamable-http');
  if (!remote) return ['The card lists this URL as HTTP+SSE, but it serves Streamable HTTP.'];
  const listed = remote.supportedProtocolVersions;
  if (!listed) return [];
  const refused = tried.filter((revision) => listed.includes(revision) && !revisions.includes(revision));
  // Leaving out an old revision misleads nobody. Leaving out the newest makes clients use an older one.
  const [newest] = revisions;
  const isUnderstated = newest && listed.every((version) => version < newest);
  return [
    refused.length > 0 && `The card lists ${refused.join(', ')}, which the server does not support.`,
    isUnderstated && `The card leaves out ${newest}, which the server supports.`,
  ].filter((line) => typeof line === 'string');
}

function compare(card: ServerCard, context: HttpContext): Verdict {
  const survey = surveyOf(context);
  const here = placeOf(new URL(context.target.url));
  const remotes = (card.remotes ?? []).filter((remote) => placeOf(parseWebUrl(withDefaults(remote))) === here);
  const differences = new Set([
    ...survey.visits.flatMap((visit) => identityDifferences(card, visit)),
    ...(remotes.length > 0 ? remoteDifferences(remotes, survey) : []),
  ]);
  if (differences.size > 0) return warn(['The Server Card contradicts the server.', ...differences].join('\n'));
  return pass(remotes.length > 0 ? '' : 'The card does not list this URL, so only its identity was compared.');
}

const CONSISTENT = {
  id: 'card.consistent',
  title: 'The Server Card agrees with the server',
  spec: `${CARD_PAGE}#consistency-with-runtime-behavior`,
  fix: 'Make the card from the values that the server itself reports.',
};

/** `unreached` is set if there is no survey. */
export function cardResults(context: HttpContext, unreached: Verdict | undefined): Promise<CheckResult[]> {
  const exempt = unreached
    ? skip('The card is read only from a server that doctor could connect to.')
    : context.survey?.visits[0]?.transport !== 'http' && skip('Applies only to Streamable HTTP.');
  const checks: Check<ServedCard>[] = [
    { ...cardSchema, run: async (card) => asWarning(await cardSchema.run(card)) },
    cardPublic,
    { ...CONSISTENT, run: async (card) => compare(await card.valid(), context) },
  ];
  return runChecks(
    exempt ? checks.map((check) => ({ ...check, run: () => exempt })) : checks,
    new ServedCard(context.target, context.timeoutMs),
  );
}
