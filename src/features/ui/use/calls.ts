// Tool calls, resource reads and prompts: starting them, and their history.
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { RemoteError } from '../../../client/errors.ts';
import { usageError } from '../../../common/errors.ts';
import { fromHome } from '../../../common/home.ts';
import { exactJson, type JsonObject } from '../../../common/json.ts';
import { clip, quote } from '../../../common/text.ts';
import * as s from '../../../protocol/shape.ts';
import { refuseMasks } from '../../../secrets/masks.ts';
import { Redactor } from '../../../secrets/redactor.ts';
import { saveAsTest } from '../../explorer/as-test.ts';
import type { CallResult, ExplorerCall } from '../../explorer/call.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import type { Workspace } from '../../explorer/workspace.ts';
import { learnSecrets } from '../../probe/arguments.ts';
import { type Callable, callableResource, isDestructive } from '../../probe/callables.ts';
import { DEFAULT_TEST_FILE } from '../../test/draft.ts';
import { idOf, method, type Part, shownError, type UiContext } from '../part.ts';
import { issuesOf } from './issues.ts';
import { callableOf, findListed, ITEM, type ItemRef, schemaIn } from './listed.ts';
import { maskResult, maskStrings, unmask, unmaskFor } from './masking.ts';

const CALL = { id: s.safeInteger };
const CONFIRMED = { isConfirmed: s.optional(s.boolean) };
/** `basedOn` is the call whose masked arguments the form started with. */
const FORM = { ...ITEM, values: s.anyObject, basedOn: s.optional(s.safeInteger) };

export function callWith(workspace: Workspace, id: number): ExplorerCall {
  const call = workspace.opened.session.calls.find((each) => idOf(each) === id);
  if (call) return call;
  throw usageError('ui.no-call', 'That call is no longer kept.', 'Make it again.');
}

export function checkConfirmed(callable: Callable, values: JsonObject, isConfirmed = false): void {
  if (isDestructive(callable.actionFor(values)) && !isConfirmed)
    throw usageError('ui.unconfirmed', 'The server marks this tool as destructive.', 'Confirm the call.');
}

/** The item whose page started each call. */
const origins = new WeakMap<ExplorerCall, ItemRef | undefined>();

function summaryOf(call: ExplorerCall, { secrets, credentials }: ExplorerSession) {
  const { status, isRunning, progress, task, request } = call;
  const name = credentials.text(request.action.name);
  const { kind } = request.action;
  return {
    id: idOf(call),
    kind,
    name: clip(name, 300),
    item: origins.get(call) ?? (kind === 'call' ? ({ list: 'tools', key: name } as ItemRef) : undefined),
    status,
    isFromApp: request.isFromApp,
    at: call.at.getTime(),
    elapsedMs: isRunning ? undefined : call.elapsedMs,
    progress: isRunning ? maskStrings(progress, secrets) : undefined,
    task: task && maskStrings({ id: task.taskId, status: task.status, message: task.statusMessage }, credentials),
    answeredCount: call.answered.length,
  };
}

export type CallSummary = ReturnType<typeof summaryOf>;

/** The page writes only test files, and only in the folder where the user started it. */
function checkTestFile(file: string): void {
  const path = relative(process.cwd(), resolve(fromHome(file)));
  if (/\.(ya?ml|json)$/.test(path) && !isAbsolute(path) && path.split(sep)[0] !== '..') return;
  throw usageError(
    'usage',
    `${quote(file)} cannot be written from the page.`,
    `Give a .yaml or .json file in ${process.cwd()}.`,
  );
}

export function callsPart({ workspace }: UiContext) {
  /** A call's arguments as the page was last shown them. */
  const shownValues = new WeakMap<ExplorerCall, unknown>();
  let testFile = DEFAULT_TEST_FILE;

  function withSecrets(ref: ItemRef, values: JsonObject, basedOn: number | undefined): JsonObject {
    const { session } = workspace.opened;
    const call = basedOn === undefined ? undefined : callWith(workspace, basedOn);
    const edited = call ? unmask(values, shownValues.get(call), call.request.values) : values;
    return unmaskFor(schemaIn(findListed(session, ref)), edited, session.credentials);
  }

  function start(callable: Callable, values: JsonObject, origin: ItemRef | undefined, isConfirmed = false): number {
    checkConfirmed(callable, values, isConfirmed);
    const call = workspace.opened.session.start(callable, values);
    origins.set(call, origin && { list: origin.list, key: origin.key });
    return idOf(call);
  }

  /** Throws if the item is gone, so that a call is always held to what the server lists now. */
  function callableFor(ref: ItemRef): Callable {
    const callable = callableOf(findListed(workspace.opened.session, ref));
    if (callable) return callable;
    throw usageError('ui.bad-request', 'That cannot be called.', 'Reload the page.');
  }

  return {
    state() {
      const session = workspace.current?.session;
      return { all: session?.calls.map((call) => summaryOf(call, session)) ?? [], testFile };
    },
    methods: {
      check: method(FORM, ({ values, basedOn, ...ref }) => {
        const { session } = workspace.opened;
        const schema = schemaIn(findListed(session, ref));
        const real = withSecrets(ref, values, basedOn);
        refuseMasks(real, schema, session.credentials);
        return maskStrings(issuesOf(schema, real), session.credentials);
      }),
      /** Arguments as they are shown before the call is confirmed. */
      masked: method({ ...ITEM, values: s.anyObject }, ({ values, ...ref }) => {
        const { session } = workspace.opened;
        // The session must not learn a mask, or a value that is never sent, as a secret.
        const entered = new Redactor();
        learnSecrets(values, schemaIn(findListed(session, ref)), entered);
        return entered.json(session.credentials.json(values)) as JsonObject;
      }),
      start: method({ ...FORM, ...CONFIRMED }, ({ values, basedOn, isConfirmed, ...ref }) =>
        start(callableFor(ref), withSecrets(ref, values, basedOn), ref, isConfirmed),
      ),
      /** For a link in a result, or a file of a skill. */
      read: method({ uri: s.string, from: s.optional(s.object(ITEM)) }, ({ uri, from }) =>
        start(callableResource({ uri, name: uri }), {}, from),
      ),
      again: method({ ...CALL, ...CONFIRMED }, ({ id, isConfirmed }) => {
        const call = callWith(workspace, id);
        const { item, kind } = summaryOf(call, workspace.opened.session);
        const callable = kind === 'call' && item ? callableFor(item) : call.request.callable;
        return start(callable, call.request.values, item, isConfirmed);
      }),
      cancel: method(CALL, ({ id }) => callWith(workspace, id).cancel()),
      get: method(CALL, ({ id }) => {
        const { session } = workspace.opened;
        const { secrets, credentials } = session;
        const call = callWith(workspace, id);
        const { result, error, request } = call;
        const shown = result && ({ kind: result.kind, json: maskResult(result.json, credentials) } as CallResult);
        const values = credentials.json(request.values) as JsonObject;
        shownValues.set(call, values);
        return {
          status: call.status,
          values,
          command: session.commandFor(request.action, call.answerFlags),
          answered: maskStrings(call.answered, credentials),
          warnings: maskStrings(call.warnings, credentials),
          result: shown,
          isMasked: exactJson(shown) !== exactJson(result),
          error: error === undefined ? undefined : shownError(error, secrets),
          canSave: result !== undefined || error instanceof RemoteError,
        };
      }),
      saveAsTest: method({ ...CALL, name: s.string, file: s.string }, async ({ id, name, file }) => {
        checkTestFile(file);
        const { session } = workspace.opened;
        const written = await saveAsTest(callWith(workspace, id), name, file, session.credentials);
        testFile = file;
        const { text, variables } = session.testCommandFor(file);
        return { command: text, variables: [...written.variables, ...variables] };
      }),
    },
  } satisfies Part;
}
