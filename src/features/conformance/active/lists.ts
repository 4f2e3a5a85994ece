// Lists: declared against served, pages, and what they may not depend on.
import { isDeepStrictEqual } from 'node:util';
import { broken, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT, meta } from '../../../checks/harness/envelope.ts';
import { declaredListings, keyOf, type Listing, listed, listing, walk } from '../../../checks/harness/lists.ts';
import { blame } from '../../../checks/rule.ts';
import { plural } from '../../../common/text.ts';
import { LISTS, type ListName } from '../../../protocol/methods.ts';
import { MODERN_ONLY } from '../../../protocol/revisions.ts';
import { refused, served, worstOf, wrongly } from './expect.ts';

const KINDS = ['tools', 'resources', 'prompts'] as const;
const CHANGING = untested('The list changed while it was being compared.', 'Run again when the server is quiet.');
const ONE_PAGE = skip('No list has a second page.');

const orderOf = ({ items }: Listing): string[] => items.map(keyOf);
export const sameSet = (a: Listing, b: Listing): boolean => isDeepStrictEqual(orderOf(a).sort(), orderOf(b).sort());

async function completeListings(exam: CheckContext): Promise<[ListName, Listing][]> {
  const all = (await declaredListings(exam)).filter(([, { ending }]) => ending === 'complete');
  return all.length > 0 ? all : stop(skip('The server has no list that could be read to its end.'));
}

const firstPaged = async (exam: CheckContext): Promise<[ListName, Listing]> =>
  (await completeListings(exam)).find(([, { cursors }]) => cursors.length > 0) ?? stop(ONE_PAGE);

const capabilityChecks = (kind: (typeof KINDS)[number]): ActiveCheck[] => [
  {
    id: `${kind}.listed`,
    title: `Declared ${kind} can be listed`,
    level: 'MUST',
    spec: `server/${kind}#capabilities`,
    legacySpec: 'basic/lifecycle#capability-negotiation',
    // The legacy texts only imply it.
    shouldUntil: '2025-11-25',
    declared: [kind],
    fix: `Answer ${kind}/list, with an empty list if there are none, or do not declare ${kind}.`,
    exercises: true,
    async run(exam) {
      const { items, cursors, ending, last } = await listing(exam, kind);
      if (kind === 'resources') await listing(exam, 'resourceTemplates');
      if (ending === 'refused' && cursors.length === 0) return wrongly(`${kind}/list`, last);
      return pass(`Listed ${items.length} in ${plural(cursors.length + Number(ending === 'complete'), 'page')}.`);
    },
  },
  {
    id: `${kind}.declared`,
    title: `A server that has ${kind} declares them`,
    level: 'MUST',
    spec: `server/${kind}#capabilities`,
    fix: `Add "${kind}":{} to the capabilities: clients do not look for what is not declared.`,
    needs: ['discover.served'],
    async run(exam) {
      if (exam.declares(kind)) return pass();
      // A client may not ask for what is not declared, so even silence is in order.
      exam.needMalformed();
      const peer = await exam.peer();
      const reply = await peer.settle(peer.request(`${kind}/list`), Math.min(exam.patienceMs, 1_000));
      if (peer.lost) await exam.close();
      const items = reply.result?.[kind];
      if (!Array.isArray(items) || items.length === 0) return skip(`The server has no ${kind}.`);
      return broken(`The server lists ${kind}, and does not declare them.`, { evidence: reply.evidence });
    },
  },
];

export const LIST_CHECKS: ActiveCheck[] = [
  ...KINDS.flatMap(capabilityChecks),
  {
    id: 'tools.unique-names',
    title: 'Tool names are unique',
    level: 'SHOULD',
    spec: 'server/tools#tool-names',
    since: '2025-11-25',
    declared: ['tools'],
    fix: 'Rename or remove one of the tools.',
    async run(exam) {
      const seen = new Set<string>();
      const repeated = (await listed(exam, 'tools')).map(keyOf).filter((name) => seen.has(name) || !seen.add(name));
      return blame(repeated.map((name) => [name, 'is listed more than once'])) ?? pass();
    },
  },
  {
    id: 'pagination.ends',
    title: 'Following the cursors leads to the end of each list',
    level: 'SHOULD',
    spec: 'server/utilities/pagination#implementation-guidelines',
    fix: 'Advance the cursor on each page, and leave nextCursor out on the last. An empty string is a cursor too.',
    async run(exam) {
      const paged = (await declaredListings(exam)).filter(([, { cursors }]) => cursors.length > 0);
      const verdicts = paged.map(([name, { ending, last }]): Verdict => {
        if (ending === 'refused') return wrongly(`A cursor that ${LISTS[name]} gave`, last, LISTS[name]);
        if (ending === 'loop') return broken(`${LISTS[name]} gave the same cursor twice.`, { evidence: last.evidence });
        return ending === 'bound' ? untested(`${LISTS[name]} is longer than is walked.`, 'Use larger pages.') : pass();
      });
      // One list that ends says nothing about another that may not.
      return worstOf(
        verdicts.filter(({ status }) => status !== 'pass'),
        verdicts[0] ?? ONE_PAGE,
      );
    },
  },
  {
    id: 'pagination.stable',
    title: 'A cursor can be used again',
    level: 'SHOULD',
    spec: 'server/utilities/pagination#implementation-guidelines',
    fix: 'Encode the position in the cursor, so that nothing has to be kept or used up.',
    async run(exam) {
      const [name, { cursors }] = await firstPaged(exam);
      return served('A cursor that was used before', await exam.ask(LISTS[name], { cursor: cursors[0] }));
    },
  },
  {
    id: 'pagination.bad-cursor',
    title: 'An invalid cursor gets -32602',
    level: 'SHOULD',
    spec: 'server/utilities/pagination#error-handling',
    fix: 'Refuse a cursor that you did not give out with error -32602.',
    async run(exam) {
      exam.needMalformed();
      const all = await completeListings(exam);
      const [name, { cursors }] = all.find(([, each]) => each.cursors.length > 0) ?? (all[0] as [ListName, Listing]);
      const reply = await exam.ask(LISTS[name], { cursor: `${ABSENT}!` });
      // Paging is optional, and a server that does not page has no cursors to tell apart.
      if (reply.result && cursors.length === 0) return skip('The server does not page, and ignores cursors.');
      return refused(`${LISTS[name]} with a made-up cursor`, reply, -32602);
    },
  },
  {
    id: 'tools.stable-order',
    title: 'Tools come in the same order each time',
    level: 'SHOULD',
    spec: 'server/tools#capabilities',
    ...MODERN_ONLY,
    declared: ['tools'],
    fix: 'Sort the tools, so that clients and models can cache the list.',
    needs: ['tools.listed'],
    async run(exam) {
      const [first, second] = [await listing(exam, 'tools'), await walk(exam, 'tools')];
      if (!sameSet(first, second)) return CHANGING;
      if (isDeepStrictEqual(orderOf(first), orderOf(second))) return pass();
      const evidence = [first, second].map((each) => ({ label: 'listed', text: orderOf(each).join(', ') }));
      return broken('Two listings had the same tools in different orders.', { evidence });
    },
  },
  {
    id: 'meta.client-info-neutral',
    title: 'The tools do not depend on clientInfo',
    level: 'SHOULD',
    spec: 'basic#meta',
    ...MODERN_ONLY,
    declared: ['tools'],
    fix: 'Decide by capabilities or credentials, not by the name that a client gives itself.',
    needs: ['tools.listed'],
    async run(exam) {
      const first = await listing(exam, 'tools');
      const other = await walk(exam, 'tools', {
        meta: { [meta('clientInfo')]: { name: 'another-client', version: '1.0.0' } },
      });
      if (sameSet(first, other)) return pass();
      if (!sameSet(first, await walk(exam, 'tools'))) return CHANGING;
      return broken('A client of another name got other tools.', { evidence: other.last.evidence });
    },
  },
];

/** The cursor of a page and the lists themselves, as a new connection sees them before it has asked anything else. */
async function seenAfresh(exam: CheckContext) {
  const before = await completeListings(exam);
  const stable: [ListName, Listing][] = [];
  for (const [name, first] of before) if (sameSet(first, await walk(exam, name))) stable.push([name, first]);
  await exam.reopen({ bare: true });
  const [[name]] = before as [[ListName, Listing]];
  const opening = await exam.ask(LISTS[name], {}, undefined, exam.subject.settings.startMs);
  await exam.ask('server/discover');
  return { stable, opening };
}

export const CONNECTION_CHECKS: ActiveCheck[] = [
  {
    id: 'stateless.first-request',
    title: 'Any request can be the first on a connection',
    level: 'MUST',
    spec: 'basic#statelessness',
    ...MODERN_ONLY,
    fix: 'Serve each request from its own _meta. server/discover is optional for clients.',
    run: async (exam) => served('A list request on a new connection', (await exam.once(seenAfresh)).opening),
  },
  {
    id: 'stateless.any-connection',
    title: 'A cursor works on another connection',
    level: 'SHOULD',
    spec: 'basic#statelessness',
    ...MODERN_ONLY,
    fix: 'Encode the position in the cursor, or keep it where every process can read it.',
    needs: ['pagination.stable'],
    async run(exam) {
      const [name, { cursors }] = await firstPaged(exam);
      await exam.once(seenAfresh);
      return served('A cursor from another connection', await exam.ask(LISTS[name], { cursor: cursors[0] }));
    },
  },
  {
    id: 'stateless.same-lists',
    title: 'Tools, resources and prompts are the same on every connection',
    level: 'MUST',
    spec: 'server/tools#capabilities',
    ...MODERN_ONLY,
    fix: 'Build the lists from the server and the credentials alone.',
    async run(exam) {
      const { stable } = await exam.once(seenAfresh);
      for (const [name, first] of stable) {
        const second = await walk(exam, name);
        if (sameSet(first, second)) continue;
        // A list may change with time. One that is steady on each connection, and differs on each of three, does not.
        if (!sameSet(second, await walk(exam, name))) return CHANGING;
        await exam.reopen();
        if (sameSet(second, await walk(exam, name))) return CHANGING;
        const evidence = [first, second].map((each) => ({ label: 'listed', text: orderOf(each).join(', ') }));
        return broken(`${LISTS[name]} differs between connections.`, { evidence, subjects: [LISTS[name]] });
      }
      return stable.length > 0 ? pass() : CHANGING;
    },
  },
];
