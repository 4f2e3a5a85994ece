// The requests that an App may make of its host.
import { dig, type JsonObject, objectOr } from '../../../src/common/json.ts';
import type { Outcome } from '../../../src/features/ui/apps/part.ts';
import { MODERN } from '../../../src/protocol/revisions.ts';
import * as s from '../../../src/protocol/shape.ts';
import { api, shownErrorOf } from '../../api.ts';
import { DISPLAY_MODES, type DisplayMode } from './host-context.ts';
import { inTurn } from './in-turn.ts';

export interface Question {
  kind: 'tool' | 'link';
  /** The tool's name, or the URL. */
  subject: string;
  /** What the tool would be called with. */
  args?: JsonObject;
}

export interface HostActions {
  initialize(modes: DisplayMode[] | undefined): JsonObject;
  /** Resolves with whether the user agreed. */
  ask(question: Question): Promise<boolean>;
  /** Returns the mode that the App is then in. */
  requestMode(mode: DisplayMode): DisplayMode;
  setModelContext(context: JsonObject): void;
}

type Handler = (params: unknown, signal: AbortSignal) => Outcome | Promise<Outcome>;

export const failure = (code: number, message: string): Outcome => ({ error: { code, message } });

function handler<F extends s.Fields>(
  fields: F,
  run: (params: s.Infer<s.ObjectShape<F>>, signal: AbortSignal) => ReturnType<Handler>,
): Handler {
  const { check } = s.object(fields).at(MODERN);
  return (params, signal) => {
    const issue = check(params);
    return issue
      ? failure(-32602, `${s.describeIssue(issue, 'params')}.`)
      : run(params as s.Infer<s.ObjectShape<F>>, signal);
  };
}

export const DECLINED = 'The user declined';

const DONE = { result: {} };
const mode = s.literal(...DISPLAY_MODES);

export const requestHandlers = (host: HostActions): Record<string, Handler> => ({
  ping: () => DONE,
  'ui/initialize': handler(
    {
      protocolVersion: s.string,
      appInfo: s.object({ name: s.string, version: s.string }),
      appCapabilities: s.object({ availableDisplayModes: s.optional(s.array(mode)) }),
    },
    ({ appCapabilities }) => ({ result: host.initialize(appCapabilities.availableDisplayModes) }),
  ),
  'tools/call': handler(
    { name: s.string, arguments: s.optional(s.anyObject) },
    async ({ name, arguments: args = {} }, signal) => {
      const call = (isConfirmed: boolean) => inTurn(() => api('apps.callTool', { name, args, isConfirmed }, signal));
      try {
        return await call(false);
      } catch (thrown) {
        if (shownErrorOf(thrown).code !== 'ui.unconfirmed') throw thrown;
        return (await host.ask({ kind: 'tool', subject: name, args }))
          ? call(true)
          : failure(-32000, `${DECLINED} the call.`);
      }
    },
  ),
  'resources/read': handler({ uri: s.string }, ({ uri }, signal) => inTurn(() => api('apps.read', { uri }, signal))),
  'resources/list': async (_params, signal) => ({ result: await inTurn(() => api('apps.resources', {}, signal)) }),
  'ui/open-link': handler({ url: s.string }, async ({ url }) => {
    const link = URL.canParse(url) ? new URL(url) : undefined;
    if (!link || !/^https?:$/.test(link.protocol)) return failure(-32000, 'Only http and https links are opened.');
    if (!(await host.ask({ kind: 'link', subject: link.href }))) return failure(-32000, `${DECLINED} the link.`);
    open(link, '_blank', 'noopener,noreferrer');
    return DONE;
  }),
  // The specification's text has one block, and its schema a list.
  'ui/message': handler({ role: s.literal('user'), content: s.either(s.array(s.anyObject), s.anyObject) }, () => DONE),
  'ui/update-model-context': handler(
    { content: s.optional(s.array(s.anyObject)), structuredContent: s.optional(s.anyObject) },
    (context) => {
      host.setModelContext(context);
      return DONE;
    },
  ),
  'ui/request-display-mode': handler({ mode }, (params) => ({ result: { mode: host.requestMode(params.mode) } })),
});

/** The part of a message that says most about it. */
export function gistOf(params: unknown): string {
  const blocks = [dig(params, 'content')].flat().map((block) => dig(block, 'text'));
  const members = ['name', 'uri', 'url', 'mode', 'reason', 'theme', 'data'].map((name) => dig(params, name));
  return [...members, ...blocks].find((each) => typeof each === 'string') ?? Object.keys(objectOr(params)).join(', ');
}
