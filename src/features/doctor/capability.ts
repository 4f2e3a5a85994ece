// Compares the capabilities that a server declares with what it serves.

import { broken, type Check, evidenceOfError, pass, untested, warn } from '../../checks/check.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { RemoteError, statusOf } from '../../client/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { plural, quote } from '../../common/text.ts';
import { declarationOf, ITEM_KEYS, LIST_NAMES, LISTS, type ListName, listsOf, NOUNS } from '../../protocol/methods.ts';
import { MODERN } from '../../protocol/revisions.ts';
import type { Offer } from './compatibility/checks.ts';
import { type DoctorContext, declares, isUnknownMethod, surveyOf, type Visit } from './context.ts';
import { fewLines } from './findings.ts';
import { dropsResponses } from './passive.ts';

const PAGES = `https://modelcontextprotocol.io/specification/${MODERN}`;

const everyList = (context: DoctorContext): [visit: Visit, list: ListName][] =>
  surveyOf(context).visits.flatMap((visit) =>
    listsOf(visit.capabilities).map((list): [Visit, ListName] => [visit, list]),
  );

const linesOf = (texts: string[]): string => fewLines([...new Set(texts)]);
const itemsOf = (visit: Visit, list: ListName): [name: string, item: JsonObject][] =>
  ((visit.lists[list] ?? []) as JsonObject[]).map((item) => [String(item[ITEM_KEYS[list]]), item]);

/** The failed passive checks that explain why a declared list got neither a result nor an error. */
export function whyUnread(context: DoctorContext, passive: readonly CheckResult[]): CheckResult[] {
  const failures = context.survey
    ? everyList(context).flatMap(([visit, list]) => (declares(visit, list) && visit.failures[list]) || [])
    : [];
  const unread = failures.filter((error) => !(error instanceof RemoteError));
  const isMalformed = unread.some(({ code }) => code === 'server.bad-reply');
  return unread.length > 0
    ? passive.filter((check) => dropsResponses(check) || (isMalformed && check.id.endsWith('shape')))
    : [];
}

export const CAPABILITY_CHECKS: Check<DoctorContext>[] = [
  {
    id: 'capability.served',
    title: 'Every declared list is served',
    spec: `${PAGES}/server/tools#capabilities`,
    fix: 'Serve the list, even if it is empty, or stop declaring it.',
    run(context) {
      const failed = everyList(context).flatMap(([visit, list]) => {
        const error = declares(visit, list) && visit.failures[list];
        return error && error.code !== 'server.cursor-loop' ? { list, error, era: visit.era } : [];
      });
      const gated = failed.find(({ error }) => [401, 403, 429].includes(statusOf(error) ?? 0));
      if (gated) return untested(gated.error.message, gated.error.fix);
      const [first] = failed;
      if (!first) return pass();
      const details = {
        subjects: [...new Set(failed.map(({ list }) => LISTS[list]))],
        fix: failed.every(({ error }) => isUnknownMethod(error)) ? undefined : first.error.fix,
      };
      const evidence = evidenceOfError(first.error);
      // Many working servers have no handler for templates, or declare more than tools and serve only those. Hosts use
      // the rest of such a server, and the legacy revisions do not forbid it.
      const isMinor = failed.every(
        ({ list, error, era }) =>
          isUnknownMethod(error) && (list === 'resourceTemplates' || (list !== 'tools' && era === 'legacy')),
      );
      const heading = `The server declares a capability, but ${details.subjects.join(' and ')} ${details.subjects.length > 1 ? 'fail' : 'fails'}.`;
      const message = linesOf([heading, ...failed.map(({ error }) => error.message)]);
      return (isMinor ? warn : broken)(message, { ...details, evidence });
    },
  },
  {
    id: 'capability.declared',
    title: 'Every served list is declared',
    spec: `${PAGES}/server/tools#capabilities`,
    fix: 'Declare it in the capabilities, because most hosts request only what is declared.',
    run(context) {
      const hidden = everyList(context).filter(
        ([visit, list]) => !declares(visit, list) && itemsOf(visit, list).length > 0,
      );
      const lines = hidden.map(
        ([visit, list]) =>
          `The server lists ${plural(itemsOf(visit, list).length, NOUNS[list])}, but does not declare ${declarationOf(LISTS[list]).at(-1)}.`,
      );
      return lines.length > 0 ? broken(linesOf(lines)) : pass();
    },
  },
  {
    id: 'capability.pages',
    title: 'Every list has a last page and no duplicates',
    spec: `${PAGES}/server/utilities/pagination`,
    fix: 'Advance the cursor on each page, and omit nextCursor on the last.',
    run(context) {
      const lists = everyList(context);
      const loops = lists.flatMap(([{ failures }, list]) =>
        failures[list]?.code === 'server.cursor-loop' ? failures[list].message : [],
      );
      if (loops.length > 0) return broken(linesOf(loops));
      const warnings = lists.flatMap(([visit, list]) => {
        const seen = new Set<string>();
        const twice = itemsOf(visit, list).filter(([name]) => seen.size === seen.add(name).size);
        const empty = visit.emptyCursors.includes(list)
          ? [`${LISTS[list]} returns "" as a cursor, which some clients treat as the end of the list.`]
          : [];
        return [...empty, ...twice.map(([name]) => `${LISTS[list]} has ${quote(name)} twice.`)];
      });
      return warnings.length > 0
        ? warn(linesOf(warnings), {
            fix: 'Give each item a unique name, and each page except the last a non-empty cursor.',
          })
        : pass();
    },
  },
];

/** What a host would see, in the legacy era if the server supports it. */
export function offerOf({ target, hosts }: DoctorContext, visits: readonly Visit[]): Offer {
  const { server, lists, instructions } = visits.at(-1) as Visit;
  return {
    key: target.entry?.name ?? server?.name ?? '',
    isKeyAssumed: !target.entry,
    tools: (lists.tools ?? []).filter(({ name }) => target.entry?.exposes(name) ?? true),
    instructions,
    items: visits.flatMap((visit) => [
      ['instructions', visit.instructions] as const,
      ...LIST_NAMES.flatMap((list) =>
        itemsOf(visit, list).map(([name, item]) => [`${NOUNS[list]} ${quote(name)}`, item] as const),
      ),
      ...Array.from(visit.skillFiles?.texts ?? [], ([uri, text]) => [`skill file ${quote(uri)}`, text] as const),
    ]),
    hosts: hosts.length === 0 && target.entry?.host.id ? [target.entry.host.id] : hosts,
  };
}

function deprecatedIn(visits: readonly Visit[]): string[] {
  return [
    visits.some(({ transport }) => transport === 'sse') && 'HTTP+SSE: serve Streamable HTTP',
    visits.some(({ capabilities }) => capabilities.logging) && 'logging: write to stderr, or use OpenTelemetry',
  ].filter((each) => each !== false);
}

function stepsToModern({ traffic, survey }: DoctorContext, { capabilities, transport }: Visit): string[] {
  if (survey?.revisions.includes(MODERN)) return [];
  const { sdk } = traffic.detector;
  if (sdk) return [sdk.upgrade];
  return [
    'answer server/discover, and read the revision and capabilities from the _meta of each request',
    'put resultType on every result, and ttlMs and cacheScope on lists and reads',
    'return input_required results for elicitation, sampling and roots, if any tool uses them',
    transport === 'sse' && 'serve Streamable HTTP',
    transport !== 'stdio' && 'check the Mcp-Method and Mcp-Name headers',
    traffic.exchanges.some(({ headers }) => headers['mcp-session-id']) &&
      'keep state behind ids that tools return, not in the session',
    /"(listChanged|subscribe)":true/.test(JSON.stringify(capabilities)) &&
      'send change notifications through subscriptions/listen',
    Boolean(capabilities.logging) && 'take the log level from each request, not from logging/setLevel',
    Boolean(capabilities.tasks) && 'move tasks to the io.modelcontextprotocol/tasks extension',
  ].filter((each) => each !== false);
}

export function capabilityFacts(context: DoctorContext, estimatedTokens?: number): Pick<Section, 'facts' | 'data'> {
  const { visits = [], tried = [] } = context.survey ?? {};
  const [visit] = visits;
  if (!visit) return { facts: { declared: 'not known, since the server was not reached' } };
  const { extensions = {}, experimental: _experimental, ...declared } = visit.capabilities;
  const lists = listsOf(visit.capabilities);
  const counts = Object.fromEntries(lists.map((list) => [list, visit.lists[list]?.length ?? 0]));
  const { tools = [] } = visit.lists;
  const declaredDialects = tools.map(({ inputSchema }) =>
    typeof inputSchema?.$schema === 'string' ? inputSchema.$schema : '2020-12, by default',
  );
  const dialects = [...new Set(declaredDialects)];
  const deprecated = deprecatedIn(visits);
  const toDo = tried.includes(MODERN) ? stepsToModern(context, visit) : undefined;
  return {
    facts: {
      declared: Object.keys(declared).join(', ') || 'nothing',
      served: lists.map((list) => plural(counts[list] ?? 0, NOUNS[list])).join(', '),
      extensions: Object.keys(extensions ?? {}).join(', ') || 'none',
      ...(dialects.length > 0 && { schemas: dialects.join('; ') }),
      deprecated: deprecated.join('\n') || 'none seen',
      [`for ${MODERN}`]: toDo ? toDo.join('\n') || 'already supported' : 'not checked',
    },
    data: { capabilities: visit.capabilities, counts, estimatedTokens, deprecated, toDo },
  };
}
