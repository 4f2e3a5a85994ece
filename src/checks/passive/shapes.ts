// Each message against the schema of its revision.
import { isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { Registry } from '../../protocol/extensions.ts';
import { LEGACY_ONLY, MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import { describeIssue, type Issue, type Shape } from '../../protocol/shape.ts';
import { legacyTaskCreated, task } from '../../protocol/shapes/tasks.ts';
import { TASKS } from '../../protocol/tasks.ts';
import { blame, type Offender, TASKS_PAGE } from '../rule.ts';
import { taskIn } from './knowledge.ts';
import { isComplete } from './results.ts';
import { ALLOW_CALLS, type Judgement, type PassiveCheck, type Seen } from './seen.ts';
import { EITHER } from './tasks.ts';

const registry = new Registry([TASKS]);

function shapeOf(seen: Seen): Shape | undefined {
  const { sort, method, revision } = seen;
  if (sort !== 'result') return registry.find(method, revision, 'server')?.params;
  if (method === 'tools/call' && taskIn(seen)) return revision === MODERN ? task : legacyTaskCreated;
  // The closing result of a subscription has a check of its own.
  if (!isComplete(seen) || method === 'subscriptions/listen') return undefined;
  return registry.find(method, revision, 'client')?.result;
}

const suitsALaterRevision = (shape: Shape, value: unknown): boolean =>
  ([NEWEST_LEGACY, MODERN] as const).some((later) => !shape.at(later).check(value));

/** What is wrong in every revision. What is only too new for this one is found by `lifecycle.revision-respected`. */
export function flawIn(shape: Shape, value: unknown, revision: Revision): Issue | undefined {
  const issue = shape.at(revision).check(value);
  return issue && (revision === MODERN || !suitsALaterRevision(shape, value)) ? issue : undefined;
}

const subjectOf = ({ request, method }: Seen): unknown => request?.params.name ?? request?.params.uri ?? method;

function offendersIn(seen: Seen, shape: Shape, issue: Issue): Offender[] {
  const [, key = '', index] = issue.path.split('/');
  const flawed = (item: JsonObject): Offender[] => {
    const own = flawIn(shape, { [key]: [item] }, seen.revision);
    return own
      ? [[item.name ?? item.uri ?? seen.method, `is malformed: ${describeIssue(own, '').replace(`/${key}/0/`, '')}`]]
      : [];
  };
  const items = seen.method.endsWith('/list') && index ? objectsIn(seen.body[key]).flatMap(flawed) : [];
  const root = seen.sort === 'result' ? 'result' : 'params';
  return items.length > 0 ? items : [[subjectOf(seen), `gave a malformed message: ${describeIssue(issue, root)}`]];
}

function judgeShape(seen: Seen): Judgement {
  const shape = shapeOf(seen);
  if (!shape || (seen.sort === 'result' && !isObject(seen.message.result))) return undefined;
  const issue = flawIn(shape, seen.body, seen.revision);
  return issue ? blame(offendersIn(seen, shape, issue)) : true;
}

const shapeCheck = (id: string, what: string, spec: string, more: Partial<PassiveCheck>): PassiveCheck => ({
  id,
  title: `${what} the shape that the schema gives`,
  level: 'MUST',
  spec,
  fix: 'Correct the field that is named. Leave an optional field out instead of sending null.',
  on: ['result'],
  judge: judgeShape,
  ...more,
});

const isAboutATask = (seen: Seen): boolean => seen.method.includes('tasks') || taskIn(seen) !== undefined;

export const SHAPE_CHECKS: PassiveCheck[] = [
  shapeCheck('lifecycle.greeting-shape', 'The answer to discovery or the handshake has', 'server/discover', {
    legacySpec: 'basic/lifecycle#initialization',
    methods: ['initialize', 'server/discover'],
  }),
  shapeCheck('tools.list-shape', 'Listed tools have', 'server/tools#tool', {
    declared: ['tools'],
    methods: ['tools/list'],
  }),
  shapeCheck('tools.result-shape', 'Tool results have', 'server/tools#tool-result', {
    declared: ['tools'],
    wants: ALLOW_CALLS,
    methods: ['tools/call'],
    judge: (seen) => (isAboutATask(seen) ? undefined : judgeShape(seen)),
  }),
  shapeCheck('resources.shape', 'Resources, templates and contents have', 'server/resources#data-types', {
    declared: ['resources'],
    methods: ['resources/list', 'resources/templates/list', 'resources/read'],
  }),
  shapeCheck('prompts.shape', 'Prompts and their messages have', 'server/prompts#data-types', {
    declared: ['prompts'],
    methods: ['prompts/list', 'prompts/get'],
  }),
  shapeCheck('completion.shape', 'Completions have', 'server/utilities/completion#data-types', {
    declared: ['completions'],
    methods: ['completion/complete'],
  }),
  shapeCheck('notifications.shape', 'Notifications have', 'basic#schema', {
    on: ['notification'],
    wants: ALLOW_CALLS,
    judge: (seen) => (isAboutATask(seen) ? undefined : judgeShape(seen)),
  }),
  shapeCheck('tasks.shape', 'Tasks have', `${TASKS_PAGE}#tasks`, {
    legacySpec: 'basic/utilities/tasks#data-types',
    ...EITHER,
    on: ['result', 'notification'],
    wants: ALLOW_CALLS,
    judge: (seen) => (isAboutATask(seen) ? judgeShape(seen) : undefined),
  }),
  {
    id: 'lifecycle.revision-respected',
    title: 'Nothing is sent that only a later revision allows',
    level: 'MUST',
    shouldUntil: '2025-03-26',
    spec: 'basic/lifecycle#operation',
    ...LEGACY_ONLY,
    fix: 'Send an older client the older form, such as text in place of a resource link, or do not agree to its revision.',
    on: ['result', 'request', 'notification'],
    judge(seen) {
      const { sort, method, body, revision } = seen;
      const shape = shapeOf(seen);
      if (!shape) {
        const isLater = sort !== 'result' && registry.find(method, NEWEST_LEGACY, 'server');
        return isLater ? blame([[method, `does not exist in ${revision}`]]) : undefined;
      }
      const issue = shape.at(revision).check(body);
      if (!issue) return true;
      const problem = `sent what ${revision} does not allow: ${describeIssue(issue, '')}`;
      return suitsALaterRevision(shape, body) ? blame([[subjectOf(seen), problem]]) : undefined;
    },
  },
];
