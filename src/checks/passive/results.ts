// What every result carries besides its own fields.
import { dig, objectOr, objectsIn } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { MODERN_ONLY } from '../../protocol/revisions.ts';
import { skip } from '../check.ts';
import { brokenFor, SKILLS_DECLARED, SKILLS_PAGE, TASKS_EXTENSION } from '../rule.ts';
import { metaOf } from './conversation.ts';
import {
  MESSAGES,
  needsFrame,
  needsToolThat,
  type Observation,
  type Outcome,
  type PassiveCheck,
} from './passive-check.ts';

const LISTS = ['tools/list', 'prompts/list', 'resources/list', 'resources/templates/list'];
const CACHEABLE = ['server/discover', ...LISTS, 'resources/read'];

const LABEL = '[a-z](?:[a-z\\d-]*[a-z\\d])?';
const META_KEY = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*/)?(?:[a-z\\d](?:[\\w.-]*[a-z\\d])?)?$`, 'i');

export const isComplete = ({ body }: Observation): boolean => (body.resultType ?? 'complete') === 'complete';

function checkHints(observed: Observation): Outcome {
  const { body, method, request } = observed;
  // The result of a retry must not be cached, so it needs no hints.
  if (!isComplete(observed) || request?.params.inputResponses || request?.params.requestState) return undefined;
  const has = (key: string) =>
    brokenFor([[method, key in body ? `has the invalid ${key} ${JSON.stringify(body[key])}` : `has no ${key}`]]);
  if (typeof body.ttlMs !== 'number' || body.ttlMs < 0) return has('ttlMs');
  return body.cacheScope === 'public' || body.cacheScope === 'private' || has('cacheScope');
}

export const RESULT_CHECKS: PassiveCheck[] = [
  {
    id: 'result.type',
    title: 'Every result has a resultType',
    level: 'MUST',
    spec: 'basic#result-responses',
    ...MODERN_ONLY,
    fix: 'Add "resultType":"complete" to every ordinary result.',
    ...needsFrame('result'),
    on: ['result'],
    check: ({ body, method, request }) =>
      request && ('resultType' in body || `The result of ${method} has no resultType.`),
  },
  {
    id: 'result.type-known',
    title: 'Every resultType is defined by the protocol or by a declared extension',
    level: 'MUST',
    spec: 'basic#result-responses',
    ...MODERN_ONLY,
    fix: 'Send "complete" or "input_required", or the value of an extension that the request declared.',
    ...needsFrame('result'),
    on: ['result'],
    check({ body: { resultType }, request, conversation }) {
      if (resultType === undefined) return undefined;
      if (resultType === 'complete' || resultType === 'input_required' || resultType === 'task') return true;
      const offered = dig(conversation.serverState.capabilities, 'extensions');
      const shared = Object.keys(objectOr(request?.capabilities.extensions)).filter(
        (id) => !offered || dig(offered, id),
      );
      const mayDefineIt = (id: string) => id !== TASKS_EXTENSION && id !== 'io.modelcontextprotocol/ui';
      return shared.some(mayDefineIt)
        ? undefined
        : `A result has the unknown resultType ${JSON.stringify(resultType)}.`;
    },
  },
  {
    id: 'result.server-info',
    title: 'Every result has serverInfo',
    level: 'SHOULD',
    spec: 'basic#meta',
    ...MODERN_ONLY,
    fix: 'Put the name and version in _meta["io.modelcontextprotocol/serverInfo"] of every result.',
    ...needsFrame('result'),
    on: ['result'],
    check({ body, method, request }) {
      const info = objectOr(metaOf(body, 'serverInfo'));
      const isNamed = typeof info.name === 'string' && typeof info.version === 'string';
      return request && (isNamed || `The result of ${method} has no serverInfo with a name and a version.`);
    },
  },
  {
    id: 'meta.key-syntax',
    title: 'Keys in _meta are well formed',
    level: 'MUST',
    spec: 'basic#meta',
    since: '2025-06-18',
    fix: 'Write keys like com.example/name: each part starts and ends with a letter or digit.',
    ...needsToolThat('returned _meta'),
    on: MESSAGES,
    check({ body, kind }) {
      if (kind === 'error') return undefined;
      const items = ['tools', 'prompts', 'resources', 'resourceTemplates', 'content', 'contents'];
      const holders = [body, ...items.flatMap((key) => objectsIn(body[key]))];
      const keys = holders.flatMap((holder) => Object.keys(objectOr(holder._meta)));
      if (keys.length === 0) return undefined;
      return (
        brokenFor(keys.filter((key) => !META_KEY.test(key)).map((key) => [key, 'is not a valid _meta key'])) ?? true
      );
    },
  },
  {
    id: 'versioning.extension-ids',
    title: 'Extension ids have a prefix and a name',
    level: 'MUST',
    spec: 'basic/versioning#extension-negotiation',
    ...MODERN_ONLY,
    declared: ['extensions'],
    fix: 'Name each extension like com.example/name.',
    unexercised: skip('The server declares no extension.'),
    on: ['result'],
    methods: ['server/discover'],
    check({ body }) {
      const ids = Object.keys(objectOr(dig(body, 'capabilities', 'extensions')));
      const wrong = ids.filter((id) => !id.includes('/') || !META_KEY.test(id));
      return ids.length === 0 ? undefined : (brokenFor(wrong.map((id) => [id, 'is not a valid extension id'])) ?? true);
    },
  },
  {
    id: 'caching.hints',
    title: 'Discovery, lists and reads carry ttlMs and cacheScope',
    level: 'MUST',
    spec: 'server/utilities/caching#cacheable-results',
    ...MODERN_ONLY,
    fix: 'Add a ttlMs of 0 or more, and a cacheScope of "public" or "private". 0 and "private" are always safe.',
    ...needsFrame('list or discovery result'),
    on: ['result'],
    methods: CACHEABLE,
    check: checkHints,
  },
  {
    id: 'skills.cache-hints',
    title: 'skills/list and skills/get are complete results with ttlMs and cacheScope',
    level: 'MUST',
    spec: `${SKILLS_PAGE}#listing-skills`,
    ...MODERN_ONLY,
    declared: SKILLS_DECLARED,
    fix: 'Send "resultType":"complete", a ttlMs of 0 or more, and a cacheScope of "public" or "private".',
    ...needsFrame('skills/list or skills/get result'),
    on: ['result'],
    methods: ['skills/list', 'skills/get'],
    check: (observed) =>
      isComplete(observed) ? checkHints(observed) : `The result of ${observed.method} is not complete.`,
  },
  {
    id: 'caching.one-scope',
    title: 'All pages of a list have the same cacheScope',
    level: 'MUST',
    spec: 'server/utilities/caching#interaction-with-pagination',
    ...MODERN_ONLY,
    fix: 'Decide the scope for the whole list, and put it on every page.',
    appliesWith: 'pagination.ends',
    ...needsFrame('second page with a cacheScope'),
    on: ['result'],
    methods: LISTS,
    check({ body: { cacheScope }, method, request, conversation }) {
      const earlier = conversation.serverState.scopes.get(`${method} ${request?.params.cursor}`);
      if (typeof earlier !== 'string' || typeof cacheScope !== 'string') return undefined;
      return (
        earlier === cacheScope ||
        `The cacheScope of ${method} changes from ${quote(earlier)} to ${quote(cacheScope)} between pages.`
      );
    },
  },
];
