// What a server declares, against what it serves.

import { broken, type Check, pass, untested, warn } from '../../checks/check.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { RemoteError, statusOf } from '../../client/errors.ts';
import { ITEM_KEYS } from '../../client/features/lists.ts';
import type { JsonObject } from '../../common/json.ts';
import { plural, quote } from '../../common/text.ts';
import { LIST_NAMES, LISTS, type ListName, METHODS } from '../../protocol/methods.ts';
import { MODERN } from '../../protocol/revisions.ts';
import type { Offer } from './compatibility/checks.ts';
import { declares, type Examination, isUnknownMethod, surveyOf, type Visit } from './examination.ts';
import { fewLines } from './findings.ts';
import { losesAnswers } from './passive.ts';

const PAGES = `https://modelcontextprotocol.io/specification/${MODERN}`;
const NOUNS: Record<ListName, string> = {
  tools: 'tool',
  resources: 'resource',
  resourceTemplates: 'template',
  prompts: 'prompt',
};
const CHARACTERS_A_TOKEN = 4;

const everyList = (exam: Examination): [visit: Visit, list: ListName][] =>
  surveyOf(exam).visits.flatMap((visit) => LIST_NAMES.map((list): [Visit, ListName] => [visit, list]));

const linesOf = (texts: string[]): string => fewLines([...new Set(texts)]);
const itemsOf = (visit: Visit, list: ListName): [name: string, item: JsonObject][] =>
  ((visit.lists[list] ?? []) as JsonObject[]).map((item) => [String(item[ITEM_KEYS[list]]), item]);

/** The faults in frames that explain why a declared list got neither a result nor a refusal. */
export function whyUnread(exam: Examination, passive: readonly CheckResult[]): CheckResult[] {
  const failures = exam.survey
    ? everyList(exam).flatMap(([visit, list]) => (declares(visit, list) && visit.failures[list]) || [])
    : [];
  const unread = failures.filter((error) => !(error instanceof RemoteError));
  const isMalformed = unread.some(({ code }) => code === 'server.bad-reply');
  return unread.length > 0
    ? passive.filter((check) => losesAnswers(check) || (isMalformed && check.id.endsWith('shape')))
    : [];
}

export const CAPABILITY_CHECKS: Check<Examination>[] = [
  {
    id: 'capability.served',
    title: 'Every declared list is served',
    spec: `${PAGES}/server/tools#capabilities`,
    fix: 'Serve the list, even if it is empty, or stop declaring it.',
    run(exam) {
      const failed = everyList(exam).flatMap(([visit, list]) => {
        const error = declares(visit, list) && visit.failures[list];
        return error && error.code !== 'server.cursor-loop' ? { list, error } : [];
      });
      const gated = failed.find(({ error }) => [401, 403, 429].includes(statusOf(error) ?? 0));
      if (gated) return untested(gated.error.message, gated.error.fix);
      const [first] = failed;
      if (!first) return pass();
      const details = {
        subjects: [...new Set(failed.map(({ list }) => LISTS[list]))],
        fix: failed.every(({ error }) => isUnknownMethod(error)) ? undefined : first.error.fix,
      };
      const stderr = first.error.details?.stderr;
      const evidence = typeof stderr === 'string' ? [{ label: 'stderr', text: stderr }] : undefined;
      // Many a working server has resources and no handler for templates.
      const isMinor = failed.every((each) => each.list === 'resourceTemplates' && isUnknownMethod(each.error));
      return (isMinor ? warn : broken)(linesOf(failed.map(({ error }) => error.message)), { ...details, evidence });
    },
  },
  {
    id: 'capability.declared',
    title: 'Every served list is declared',
    spec: `${PAGES}/server/tools#capabilities`,
    fix: 'Declare it in capabilities: most hosts ask for nothing else.',
    run(exam) {
      const hidden = everyList(exam).filter(
        ([visit, list]) => !declares(visit, list) && itemsOf(visit, list).length > 0,
      );
      const said = hidden.map(
        ([visit, list]) =>
          `It lists ${plural(itemsOf(visit, list).length, NOUNS[list])}, but does not declare ${METHODS[LISTS[list]].capability}.`,
      );
      return said.length > 0 ? broken(linesOf(said)) : pass();
    },
  },
  {
    id: 'capability.pages',
    title: 'Every list comes to an end, with nothing in it twice',
    spec: `${PAGES}/server/utilities/pagination`,
    fix: 'Move the cursor on with each page, and leave nextCursor out of the last one.',
    run(exam) {
      const lists = everyList(exam);
      const loops = lists.flatMap(([{ failures }, list]) =>
        failures[list]?.code === 'server.cursor-loop' ? failures[list].message : [],
      );
      if (loops.length > 0) return broken(linesOf(loops));
      const doubts = lists.flatMap(([visit, list]) => {
        const seen = new Set<string>();
        const twice = itemsOf(visit, list).filter(([name]) => seen.size === seen.add(name).size);
        const empty = visit.emptyCursors.includes(list)
          ? [`${LISTS[list]} gives "" as a cursor, at which some clients stop.`]
          : [];
        return [...empty, ...twice.map(([name]) => `${LISTS[list]} has ${quote(name)} twice.`)];
      });
      return doubts.length > 0
        ? warn(linesOf(doubts), {
            fix: 'Give each item a name of its own, and each page but the last a cursor that is not empty.',
          })
        : pass();
    },
  },
];

/** As a host of the legacy era would have it, where there is one. */
export function offerOf({ target, hosts }: Examination, visits: readonly Visit[]): Offer {
  const { server, lists, instructions } = visits.at(-1) as Visit;
  return {
    key: target.entry?.name ?? server?.name ?? '',
    tools: (lists.tools ?? []).filter(({ name }) => target.entry?.exposes(name) ?? true),
    instructions,
    items: visits.flatMap((visit) => [
      ['instructions', visit.instructions] as const,
      ...LIST_NAMES.flatMap((list) =>
        itemsOf(visit, list).map(([name, item]) => [`${NOUNS[list]} ${quote(name)}`, item] as const),
      ),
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

function stepsToModern({ witness, survey }: Examination, { capabilities, transport }: Visit): string[] {
  if (survey?.revisions.includes(MODERN)) return [];
  return [
    'answer server/discover, and read the revision and capabilities from the _meta of each request',
    'put resultType on every result, and ttlMs and cacheScope on lists and reads',
    'ask questions with input_required results, if any tool asks',
    transport === 'sse' && 'serve Streamable HTTP',
    transport !== 'stdio' && 'check the Mcp-Method and Mcp-Name headers',
    witness.hops.some(({ headers }) => headers['mcp-session-id']) &&
      'keep state behind ids that tools return, not in the session',
    /"(listChanged|subscribe)":true/.test(JSON.stringify(capabilities)) &&
      'tell of changes through subscriptions/listen',
    Boolean(capabilities.logging) && 'take the log level from each request, not from logging/setLevel',
    Boolean(capabilities.tasks) && 'move tasks to the io.modelcontextprotocol/tasks extension',
  ].filter((each) => each !== false);
}

export function capabilityFacts(exam: Examination): Pick<Section, 'facts' | 'data'> {
  const { visits = [], examined = [] } = exam.survey ?? {};
  const [visit] = visits;
  if (!visit) return { facts: { declared: 'not known, since the server was not reached' } };
  const { extensions = {}, experimental: _experimental, ...declared } = visit.capabilities;
  const counts = Object.fromEntries(LIST_NAMES.map((list) => [list, visit.lists[list]?.length ?? 0]));
  const sizes = (visit.lists.tools ?? []).map(({ name, description, inputSchema }) => ({
    name,
    tokens: Math.ceil(JSON.stringify({ name, description, inputSchema }).length / CHARACTERS_A_TOKEN),
  }));
  const tokens = sizes.reduce(
    (sum, size) => sum + size.tokens,
    Math.ceil((visit.instructions ?? '').length / CHARACTERS_A_TOKEN),
  );
  const [largest] = sizes.sort((a, b) => b.tokens - a.tokens);
  const dialects = [
    ...new Set(
      (visit.lists.tools ?? []).map(({ inputSchema }) =>
        typeof inputSchema?.$schema === 'string' ? inputSchema.$schema : '2020-12, by default',
      ),
    ),
  ];
  const deprecated = deprecatedIn(visits);
  const toDo = examined.includes(MODERN) ? stepsToModern(exam, visit) : undefined;
  return {
    facts: {
      declared: Object.keys(declared).join(', ') || 'nothing',
      served: LIST_NAMES.map((list) => plural(counts[list] ?? 0, NOUNS[list])).join(', '),
      extensions: Object.keys(extensions ?? {}).join(', ') || 'none',
      ...(dialects.length > 0 && { schemas: dialects.join('; ') }),
      context: `about ${tokens} tokens${largest ? `; the largest tool is ${quote(largest.name)}, at ${largest.tokens}` : ''}`,
      deprecated: deprecated.join('\n') || 'none seen',
      [`for ${MODERN}`]: toDo ? toDo.join('\n') || 'it speaks it' : 'not examined',
    },
    data: { capabilities: visit.capabilities, counts, estimatedTokens: tokens, deprecated, toDo },
  };
}
