// Validates each message against the schema of its revision.
import { isObject, type JsonObject, objectsIn } from '../../common/json.ts';
import { registry } from '../../protocol/methods.ts';
import { LEGACY_ONLY, MODERN, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import { describeIssue, type Issue, type Shape } from '../../protocol/shape.ts';
import { legacyTaskCreated, task } from '../../protocol/shapes/tasks.ts';
import { brokenFor, eventRule, SKILLS_DECLARED, SKILLS_PAGE, type SubjectProblem, TASKS_PAGE } from '../rule.ts';
import {
  needsFrame,
  needsToolThat,
  type Observation,
  type Outcome,
  type PassiveCheck,
  subjectOf,
} from './passive-check.ts';
import { isComplete } from './results.ts';
import { taskIn } from './server-state.ts';
import { EITHER } from './tasks.ts';

function shapeOf(observed: Observation): Shape | undefined {
  const { kind, method, revision } = observed;
  if (kind !== 'result') return registry.find(method, revision, 'server')?.params;
  if (method === 'tools/call' && taskIn(observed)) return revision === MODERN ? task : legacyTaskCreated;
  // The final result of a subscription has its own check.
  if (!isComplete(observed) || method === 'subscriptions/listen') return undefined;
  return registry.find(method, revision, 'client')?.result;
}

const isValidInLaterRevision = (shape: Shape, value: unknown): boolean =>
  ([NEWEST_LEGACY, MODERN] as const).some((later) => !shape.at(later).check(value));

/**
 * An issue that no later revision allows either. What is only too new for this revision is reported by
 * `lifecycle.revision-respected`.
 */
export function schemaIssueIn(shape: Shape, value: unknown, revision: Revision): Issue | undefined {
  const issue = shape.at(revision).check(value);
  return issue && (revision === MODERN || !isValidInLaterRevision(shape, value)) ? issue : undefined;
}

function problemsIn(observed: Observation, shape: Shape, issue: Issue): SubjectProblem[] {
  const [, key = '', index] = issue.path.split('/');
  const flawed = (item: JsonObject): SubjectProblem[] => {
    const own = schemaIssueIn(shape, { [key]: [item] }, observed.revision);
    if (!own) return [];
    const problem = describeIssue(own, '').replace(`/${key}/0/`, '');
    return [[item.name ?? item.uri ?? observed.method, `is malformed: ${problem}`]];
  };
  const items = observed.method.endsWith('/list') && index ? objectsIn(observed.body[key]).flatMap(flawed) : [];
  const root = observed.kind === 'result' ? 'result' : 'params';
  const what = observed.kind === 'result' ? 'has a malformed result' : 'has malformed params';
  return items.length > 0 ? items : [[subjectOf(observed), `${what}: ${describeIssue(issue, root)}`]];
}

function checkShape(observed: Observation): Outcome {
  const shape = shapeOf(observed);
  if (!shape || (observed.kind === 'result' && !isObject(observed.message.result))) return undefined;
  const issue = schemaIssueIn(shape, observed.body, observed.revision);
  return issue ? brokenFor(problemsIn(observed, shape, issue)) : true;
}

const shapeCheck = (id: string, what: string, spec: string, more: Partial<PassiveCheck>): PassiveCheck => ({
  id,
  title: `${what} match the MCP schema`,
  level: 'MUST',
  spec,
  fix: 'Correct the field named in the message. Omit an optional field instead of sending null.',
  ...needsFrame(`${more.methods?.join(' or ')} result`),
  on: ['result'],
  check: checkShape,
  ...more,
});

const isAboutATask = (observed: Observation): boolean =>
  observed.method.includes('tasks') || taskIn(observed) !== undefined;

export const SHAPE_CHECKS: PassiveCheck[] = [
  shapeCheck('lifecycle.greeting-shape', 'Results of server/discover and initialize', 'server/discover', {
    legacySpec: 'basic/lifecycle#initialization',
    methods: ['initialize', 'server/discover'],
  }),
  shapeCheck('tools.list-shape', 'Listed tools', 'server/tools#tool', {
    declared: ['tools'],
    methods: ['tools/list'],
  }),
  shapeCheck('tools.result-shape', 'Tool results', 'server/tools#tool-result', {
    declared: ['tools'],
    ...needsToolThat('returned a result'),
    methods: ['tools/call'],
    check: (observed) => (isAboutATask(observed) ? undefined : checkShape(observed)),
  }),
  shapeCheck('resources.shape', 'Resources, templates and contents', 'server/resources#data-types', {
    declared: ['resources'],
    methods: ['resources/list', 'resources/templates/list', 'resources/read'],
  }),
  shapeCheck('prompts.shape', 'Prompts and their messages', 'server/prompts#data-types', {
    declared: ['prompts'],
    methods: ['prompts/list', 'prompts/get'],
  }),
  shapeCheck('completion.shape', 'Completions', 'server/utilities/completion#data-types', {
    declared: ['completions'],
    appliesWith: 'completion.declared',
    methods: ['completion/complete'],
  }),
  shapeCheck('skills.shape', 'Skills and directories', `${SKILLS_PAGE}#skill-entries`, {
    declared: SKILLS_DECLARED,
    methods: ['skills/list', 'skills/get', 'resources/directory/read'],
  }),
  shapeCheck('events.shape', 'Event types, polls and webhook subscriptions', '', {
    ...eventRule('shape', 'listing-available-events'),
    ...needsFrame('events/list result'),
    methods: ['events/list', 'events/poll', 'events/subscribe'],
  }),
  shapeCheck('notifications.shape', 'Notifications', 'basic#schema', {
    on: ['notification'],
    ...needsToolThat('sent a notification'),
    check: (observed) => (isAboutATask(observed) ? undefined : checkShape(observed)),
  }),
  shapeCheck('tasks.shape', 'Tasks', `${TASKS_PAGE}#tasks`, {
    legacySpec: 'basic/utilities/tasks#data-types',
    ...EITHER,
    on: ['result', 'notification'],
    appliesWith: 'tasks.readable',
    ...needsToolThat('became a task'),
    check: (observed) => (isAboutATask(observed) ? checkShape(observed) : undefined),
  }),
  {
    id: 'lifecycle.revision-respected',
    title: 'Messages use only features of the negotiated revision',
    level: 'MUST',
    shouldUntil: '2025-03-26',
    spec: 'basic/lifecycle#operation',
    ...LEGACY_ONLY,
    fix: 'Send older clients the older form, such as text instead of a resource link, or stop accepting their revision.',
    ...needsFrame('result'),
    on: ['result', 'request', 'notification'],
    check(observed) {
      const { kind, method, body, revision } = observed;
      const shape = shapeOf(observed);
      if (!shape) {
        const isLater = kind !== 'result' && registry.find(method, NEWEST_LEGACY, 'server');
        return isLater ? brokenFor([[method, `does not exist in ${revision}`]]) : undefined;
      }
      const issue = shape.at(revision).check(body);
      if (!issue) return true;
      const problem = `sent what ${revision} does not allow: ${describeIssue(issue, '')}`;
      return isValidInLaterRevision(shape, body) ? brokenFor([[subjectOf(observed), problem]]) : undefined;
    },
  },
];
