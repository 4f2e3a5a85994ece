// What the page needs to host an App: the App itself, and the requests that it makes of its server.
import { RemoteError } from '../../../client/errors.ts';
import { VERSION } from '../../../common/build-info.ts';
import { messageOf } from '../../../common/errors.ts';
import { dig, type JsonObject } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import * as s from '../../../protocol/shape.ts';
import type { RpcError } from '../../../protocol/shapes/base.ts';
import type { ExplorerCall } from '../../explorer/call.ts';
import { type Callable, callableResource, callableTool } from '../../probe/callables.ts';
import { idOf, method, type Part, type UiContext } from '../part.ts';
import { callWith, checkConfirmed } from '../use/calls.ts';
import { maskStrings } from '../use/masking.ts';
import { hasApp, loadApp } from './load.ts';
import { originsOf, permissionsOf, policyOf } from './policy.ts';
import { Sandbox } from './sandbox.ts';

const CALL = { callId: s.safeInteger };

export type Outcome = { result: JsonObject } | { error: RpcError };

export function appsPart({ workspace }: UiContext) {
  const sandbox = new Sandbox();

  /** Guessing at secrets would break an App's code and the tokens that it passes back. The page masks what it shows. */
  function forApp<T>(value: T): T {
    const { credentials } = workspace.opened.session;
    return maskStrings(value, { text: (text) => credentials.knownOnly(text) });
  }

  function outcomeOf({ result, error, status }: ExplorerCall): Outcome {
    const { secrets } = workspace.opened.session;
    if (result) return { result: forApp(result.json) };
    if (error instanceof RemoteError) return { error: maskStrings(error.rpc, secrets) };
    const message = status === 'cancelled' ? 'The call was cancelled.' : secrets.text(messageOf(error));
    return { error: { code: -32603, message } };
  }

  async function perform(callable: Callable, values: JsonObject, signal: AbortSignal): Promise<Outcome> {
    const call = workspace.opened.session.start(callable, values, true);
    signal.addEventListener('abort', () => call.cancel());
    await call.ended;
    return outcomeOf(call);
  }

  return {
    state: () => ({ callIds: workspace.current?.session.calls.filter(hasApp).map(idOf) ?? [] }),
    frameOrigins: async () => [await sandbox.anyOrigin()],
    close: () => sandbox.close(),
    methods: {
      open: method(CALL, async ({ callId }, signal) => {
        const { session } = workspace.opened;
        const { credentials } = session;
        const call = callWith(workspace, callId);
        const { action } = call.request;
        const { uri, findings, page } = await loadApp(session, call, signal);
        const shown = maskStrings({ uri, findings }, credentials);
        if (!page) return { ...shown, page: undefined };
        const csp = originsOf(page.ui.csp);
        const policy = policyOf(csp);
        const domain = typeof page.ui.domain === 'string' ? page.ui.domain : undefined;
        const html = forApp(page.html);
        return {
          ...shown,
          page: {
            html,
            isMasked: html !== page.html,
            origin: await sandbox.originFor(`${idOf(session)} ${uri}`, policy),
            ...maskStrings({ csp, policy, domain }, credentials),
            permissions: permissionsOf(page.ui.permissions),
            hasBorder: page.ui.prefersBorder !== false,
            hostInfo: { name: 'mcprig', version: VERSION },
            call: action.kind === 'call' ? forApp({ tool: action.tool, args: action.args }) : undefined,
          },
        };
      }),
      /** Of the call that the App shows, once it has ended. */
      outcome: method(CALL, ({ callId }) => outcomeOf(callWith(workspace, callId))),
      callTool: method(
        { name: s.string, args: s.anyObject, isConfirmed: s.optional(s.boolean) },
        ({ name, args, isConfirmed }, signal): Outcome | Promise<Outcome> => {
          const refusal = (message: string): Outcome => ({ error: { code: -32602, message } });
          const tool = workspace.opened.session.lists.tools.find((each) => each.name === name);
          if (!tool) return refusal(`The server does not list the tool ${quote(name)}.`);
          const visibility = dig(tool, '_meta', 'ui', 'visibility') ?? ['app'];
          if (!Array.isArray(visibility) || !visibility.includes('app'))
            return refusal(`The tool ${quote(name)} does not have "app" in its _meta.ui.visibility.`);
          checkConfirmed(callableTool(tool), args, isConfirmed);
          return perform(callableTool(tool), args, signal);
        },
      ),
      read: method({ uri: s.string }, ({ uri }, signal) => perform(callableResource({ uri, name: uri }), {}, signal)),
      resources: method({}, () => ({ resources: forApp(workspace.opened.session.lists.resources) })),
    },
  } satisfies Part;
}
