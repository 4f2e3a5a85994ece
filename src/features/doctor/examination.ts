// Meets a server once in each era, and keeps all that the checks will judge.

import { Decided, untested, type Verdict } from '../../checks/check.ts';
import type { ConnectOptions, Target } from '../../client/connect.ts';
import { RemoteError } from '../../client/errors.ts';
import { readAllPages } from '../../client/features/lists.ts';
import type { Client } from '../../client/index.ts';
import type { ToolkitError } from '../../common/errors.ts';
import type { Greeted } from '../../contract/contract.ts';
import { patienceAfter, type Survey, survey } from '../../contract/survey.ts';
import { type ItemOf, LIST_NAMES, LISTS, type ListName, METHODS } from '../../protocol/methods.ts';
import type { HostId } from '../../targets/hosts.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import type { Command } from '../../transport/stdio.ts';
import { commandVerdict } from './launch/command.ts';
import { Processes } from './launch/processes.ts';
import { connectWatched } from './network/connect.ts';
import type { Route } from './network/route.ts';
import { asFinding, Witness } from './witness.ts';

export interface Settings {
  connection: ConnectOptions & { timeoutMs: number };
  /** Empty for all of them. */
  hosts: readonly HostId[];
  /** How long to hold a stream open. */
  soakMs?: number | undefined;
  allowMalformed?: boolean | undefined;
  /** One that the user named, which is reached wherever it is. */
  issuer?: string | undefined;
}

export interface Visit extends Greeted, Pick<Client, 'protocolVersion' | 'transport'> {
  lists: { [L in ListName]?: ItemOf<L>[] };
  failures: Partial<Record<ListName, ToolkitError>>;
  /** The lists that gave the empty string as a cursor. */
  emptyCursors: ListName[];
  /** Asked only of a process, for which it makes the probes cheap. */
  answersPing?: boolean;
}

export interface Examination extends Settings {
  target: ParsedTarget;
  witness: Witness;
  command?: { verdict: Verdict; tookMs: number };
  processes?: Processes;
  route?: Route;
  /** Why there is no survey, if a connection was tried. */
  failure?: ToolkitError;
  survey?: Survey<Visit>;
  /** The time for each further answer. */
  patienceMs: number;
}

export type Launched = Examination & { target: Command; processes: Processes };
export type Remote = Examination & { target: Exclude<Target, Command> };

/** A server may ignore a method that it never declared. */
const UNDECLARED_MS = 1_000;

export const declares = ({ capabilities }: Greeted, list: ListName): boolean =>
  Boolean(capabilities[METHODS[LISTS[list]].capability]);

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
  await Promise.all(LIST_NAMES.filter((list) => declares(client, list)).map((list) => read(list)));
  // Last, since some servers die of a method that they lack.
  const undeclared = LIST_NAMES.filter((list) => !declares(client, list)).map((list) => read(list, UNDECLARED_MS));
  if (transport === 'stdio' && era === 'legacy')
    found.answersPing = await client.send('ping', {}, { timeoutMs: UNDECLARED_MS }).then(
      () => true,
      () => false,
    );
  await Promise.all(undeclared);
  return found;
}

export async function examine(target: ParsedTarget, settings: Settings): Promise<Examination> {
  const { connection: options } = settings;
  const witness = new Witness();
  const exam: Examination = { ...settings, target, witness, patienceMs: patienceAfter(0, options.timeoutMs) };
  if ('command' in target) {
    exam.processes = new Processes(target, witness);
    const began = performance.now();
    exam.command = { verdict: commandVerdict(target), tookMs: performance.now() - began };
    if (exam.command.verdict.status !== 'pass') return exam;
  } else {
    exam.route = await (await import('./network/route.ts')).traceRoute(new URL(target.url), options.timeoutMs);
    if (exam.route.broken) return exam;
  }
  const connect = exam.processes?.connect ?? ((how: ConnectOptions) => connectWatched(target, witness, how));
  try {
    exam.survey = await survey(target, { options, visit, connect, leave: exam.processes?.leave });
    exam.patienceMs = exam.survey.patienceMs;
  } catch (error) {
    exam.failure = asFinding(error);
  }
  return exam;
}

export const NEEDS_SIGN_IN = untested(
  'The server wants a sign-in first.',
  'Run mcprig login, or send a token with -H.',
);

/** For a check that runs once the handshake has not failed. Only a sign-in can then be missing. */
export function surveyOf({ survey }: Examination): Survey<Visit> {
  if (!survey) throw new Decided(NEEDS_SIGN_IN);
  return survey;
}
