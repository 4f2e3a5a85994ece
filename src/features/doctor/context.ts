// Connects to a server once in each era, and collects the data that the checks need.

import { stop, untested, type Verdict } from '../../checks/check.ts';
import type { ConnectOptions, Target } from '../../client/connect.ts';
import { RemoteError } from '../../client/errors.ts';
import { readAllPages } from '../../client/features/lists.ts';
import type { Client } from '../../client/index.ts';
import type { ToolkitError } from '../../common/errors.ts';
import type { ServerIdentity } from '../../contract/contract.ts';
import { type Survey, survey, timeoutAfter } from '../../contract/survey.ts';
import type { HostId } from '../../hosts/hosts.ts';
import { type ItemOf, LISTS, type ListName, listsOf, offers } from '../../protocol/methods.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import type { Command } from '../../transport/start-command.ts';
import { commandVerdict } from './launch/command.ts';
import { Processes } from './launch/processes.ts';
import { connectLogged } from './network/connect.ts';
import type { Route } from './network/route.ts';
import type { Gates } from './tools/gates.ts';
import { readSkillTexts, type SkillTexts } from './tools/skills.ts';
import { asFinding, TrafficLog } from './traffic-log.ts';

export interface Settings extends Gates {
  connection: ConnectOptions & { timeoutMs: number };
  /** Empty means all hosts. */
  hosts: readonly HostId[];
  /** How long to hold a stream open. */
  soakMs?: number | undefined;
  allowMalformed?: boolean | undefined;
  /** An issuer that the user named. It is contacted even on a private address. */
  issuer?: string | undefined;
}

export interface Visit extends ServerIdentity, Pick<Client, 'protocolVersion' | 'transport'> {
  lists: { [L in ListName]?: ItemOf<L>[] };
  failures: Partial<Record<ListName, ToolkitError>>;
  skillFiles?: SkillTexts;
  /** The lists that returned an empty string as a cursor. */
  emptyCursors: ListName[];
  /** Tried only on stdio, where ping is the cheapest request for the protocol checks. */
  answersPing?: boolean;
}

export interface DoctorContext extends Settings {
  target: ParsedTarget;
  traffic: TrafficLog;
  command?: { verdict: Verdict; tookMs: number };
  processes?: Processes;
  route?: Route;
  /** Why there is no survey, if a connection was tried. */
  failure?: ToolkitError;
  survey?: Survey<Visit>;
  /** The timeout for each later response. */
  timeoutMs: number;
}

export type StdioContext = DoctorContext & { target: Command; processes: Processes };
export type HttpContext = DoctorContext & { target: Exclude<Target, Command> };

/** A short timeout, because a server may ignore a method that it does not declare. */
const UNDECLARED_MS = 1_000;

export const declares = ({ capabilities }: ServerIdentity, list: ListName): boolean =>
  offers(capabilities, LISTS[list]);

export const isUnknownMethod = (error: ToolkitError): boolean =>
  error instanceof RemoteError && error.rpc.code === -32601;

async function visit(client: Client): Promise<Visit> {
  const { era, server, capabilities, instructions, protocolVersion, transport } = client;
  const found: Visit = {
    era,
    server,
    capabilities,
    instructions,
    protocolVersion,
    transport,
    lists: {},
    failures: {},
    emptyCursors: [],
  };
  const read = async (list: ListName, timeoutMs?: number): Promise<void> => {
    const page = (params: { cursor?: string }) => {
      if (params.cursor === '') found.emptyCursors.push(list);
      return client.send(LISTS[list], params, { timeoutMs });
    };
    try {
      Object.assign(found.lists, { [list]: await readAllPages(list, page, () => {}) });
    } catch (error) {
      found.failures[list] = asFinding(error);
    }
  };
  const lists = listsOf(capabilities);
  await Promise.all(lists.filter((list) => declares(client, list)).map((list) => read(list)));
  if (found.lists.skills) found.skillFiles = await readSkillTexts(client, found.lists.skills);
  // These go last, because some servers crash on an unknown method.
  const undeclared = lists.filter((list) => !declares(client, list)).map((list) => read(list, UNDECLARED_MS));
  if (transport === 'stdio' && era === 'legacy')
    found.answersPing = await client.send('ping', {}, { timeoutMs: UNDECLARED_MS }).then(
      () => true,
      () => false,
    );
  await Promise.all(undeclared);
  return found;
}

export async function collectContext(target: ParsedTarget, settings: Settings): Promise<DoctorContext> {
  const { connection: options } = settings;
  const traffic = new TrafficLog();
  const context: DoctorContext = { ...settings, target, traffic, timeoutMs: timeoutAfter(0, options.timeoutMs) };
  if ('command' in target) {
    context.processes = new Processes(target, traffic, options.signal);
    const began = performance.now();
    context.command = { verdict: commandVerdict(target), tookMs: performance.now() - began };
    if (context.command.verdict.status !== 'pass') return context;
  } else {
    context.route = await (await import('./network/route.ts')).traceRoute(new URL(target.url), options.timeoutMs);
    if (context.route.broken) return context;
  }
  const connect = context.processes?.connect ?? ((how: ConnectOptions) => connectLogged(target, traffic, how));
  const visitUntilStopped = (client: Client): Promise<Visit> => {
    const close = (): void => void client.close();
    options.signal?.addEventListener('abort', close);
    return visit(client).finally(() => options.signal?.removeEventListener('abort', close));
  };
  try {
    context.survey = await survey(target, {
      options,
      visit: visitUntilStopped,
      connect,
      release: context.processes?.release,
    });
    context.timeoutMs = context.survey.timeoutMs;
  } catch (error) {
    context.failure = asFinding(error);
  }
  options.signal?.throwIfAborted();
  return context;
}

export const NEEDS_SIGN_IN = untested(
  'The server requires you to sign in.',
  'Run mcprig login, or send a token with -H.',
);

/** For checks that run when the handshake has not failed. The survey can then be missing only for lack of a sign-in. */
export const surveyOf = ({ survey }: DoctorContext): Survey<Visit> => survey ?? stop(NEEDS_SIGN_IN);
