// Tool calls, resource reads and prompts: starting them, and their history.
import { usageError } from '../../../common/errors.ts';
import * as s from '../../../protocol/shape.ts';
import type { ExplorerCall } from '../../explorer/call.ts';
import type { Workspace } from '../../explorer/workspace.ts';
import { idOf, method, type Part, shownError, type UiContext } from '../part.ts';
import { callableOf, findListed, ITEM } from './listed.ts';
import { maskResult } from './masking.ts';

export function callWith(workspace: Workspace, id: number): ExplorerCall {
  const call = workspace.opened.session.calls.find((each) => idOf(each) === id);
  if (call) return call;
  throw usageError('ui.no-call', 'That call is no longer kept.', 'Make it again.');
}

export function callsPart({ workspace }: UiContext) {
  return {
    state: () => ({ all: workspace.current?.session.calls.map((call) => ({ id: idOf(call), status: call.status })) }),
    methods: {
      start: method({ ...ITEM, values: s.anyObject }, ({ values, ...ref }) => {
        const { session } = workspace.opened;
        const callable = callableOf(findListed(session, ref));
        if (!callable) throw usageError('ui.bad-request', 'That cannot be called.', 'Reload the page.');
        return idOf(session.start(callable, values));
      }),
      get: method({ id: s.safeInteger }, ({ id }) => {
        const { secrets, credentials } = workspace.opened.session;
        const { result, error } = callWith(workspace, id);
        return {
          result: result && maskResult(result.json, credentials),
          error: error === undefined ? undefined : shownError(error, secrets),
        };
      }),
    },
  } satisfies Part;
}
