import { DEFAULT_TIMEOUT_MS } from '../../src/client/connect.ts';
import { hasCode } from '../../src/client/errors.ts';
import { readSkillFile } from '../../src/client/features/find-skill.ts';
import type { Client, ConnectOptions, Task } from '../../src/client/index.ts';
import { ToolkitError, usageError } from '../../src/common/errors.ts';
import { oneLine, quote } from '../../src/common/text.ts';
import {
  type ActionOptions,
  callTool,
  getPrompt,
  prepareCall,
  readResource,
} from '../../src/features/probe/actions.ts';
import { Answers } from '../../src/features/probe/answers.ts';
import { type GivenArguments, readArguments } from '../../src/features/probe/arguments.ts';
import { prepareFolder } from '../../src/features/probe/attachments.ts';
import type { FollowReport } from '../../src/features/probe/events.ts';
import { type LoadPlan, planLoad, runLoad } from '../../src/features/probe/load/load.ts';
import { overviewOf, tolerantCard } from '../../src/features/probe/overview.ts';
import { newSampler } from '../../src/features/probe/sampling.ts';
import { variableWarningsOf } from '../../src/hosts/named.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import { connectTo, credentialsOf, type ParsedTarget, parseTarget, withWatch } from '../../src/targets/target.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive } from '../flags/connection.ts';
import { recorderFor } from '../flags/record.ts';
import { terminalPrompter } from '../terminal/forms/prompter.ts';
import { renderEvent, renderFollowed, renderStatus } from '../terminal/render/events.ts';
import { LiveView } from '../terminal/render/live.ts';
import type { ProbeFlags } from './options.ts';
import { renderLoad } from './render-load.ts';
import { renderDirectory, renderOverview } from './render-overview.ts';
import { type ActionResult, resultOutput } from './result-output.ts';

const STOPPED = new ToolkitError({
  code: 'stopped',
  blame: 'usage',
  message: 'Stopped. Any call or task in progress was cancelled.',
  fix: 'It may have partly run. Check its effects before you run it again.',
});

function targetOf(
  targetArgument: string | undefined,
  flags: ProbeFlags,
  { command, secrets }: Invocation,
): ParsedTarget {
  const target = parseTarget(
    { ...flags, target: targetArgument, command, visit: browserIfInteractive(flags) },
    secrets,
  );
  if (!('command' in target)) return target;
  if (flags.detach && flags.call !== undefined)
    throw usageError(
      'usage',
      'A server that mcprig starts ends with mcprig, and so would its task.',
      'Leave out --detach, or give the URL of a running server.',
    );
  if (target.hosted && flags.event !== undefined)
    return { ...target, args: [...(target.args ?? []), '--allow-webhook', 'http://127.0.0.1'] };
  return flags.listen ? withWatch(target) : target;
}

export async function runProbe(
  targetArgument: string | undefined,
  flags: ProbeFlags,
  invocation: Invocation,
): Promise<Output | undefined> {
  const { secrets } = invocation;
  const stop = new AbortController();
  const { signal } = stop;
  if (flags.interactive) {
    invocation.stopRequested().then(() => stop.abort(STOPPED));
    return (await import('../explorer/explore.ts')).explore(targetArgument, flags, invocation, signal);
  }
  const target = targetOf(targetArgument, flags, invocation);
  const args = await readArguments(flags);
  if (flags.save !== undefined) prepareFolder(flags.save);
  const load = flags.load === undefined ? undefined : planLoad(flags.load, flags);
  const view = new LiveView(secrets);
  for (const message of target.entry ? variableWarningsOf(target.entry) : []) view.warning(message);
  await installFirst(target, view.note);
  const recorder = await recorderFor(flags, secrets, view.warning);
  const answers = new Answers(
    flags,
    secrets,
    load ? undefined : terminalPrompter(view),
    flags.sample ? newSampler(view.note, view.warning) : undefined,
  );
  const redacted = (output: Output): Output => ({
    ...output,
    render: async () => view.redact(await output.render(), credentialsOf(target)),
  });
  invocation.stopRequested().then(() => stop.abort(STOPPED));

  let showsLog = false;
  const options: ConnectOptions = {
    era: flags.era,
    protocol: flags.protocol,
    timeoutMs: flags.timeout,
    maxTimeMs: flags.maxTime,
    maxRounds: flags.maxRounds,
    maxSilenceMs: flags.maxSilence,
    logLevel: flags.logLevel,
    resend: flags.resend,
    answer: answers.handlers,
    signal,
    onWarning: view.warning,
    onTransport: recorder?.conversation,
    onNotification: flags.logLevel && view.notification,
    // Show the log of the user's own modules once connected. A failure to load them is reported as an error instead.
    onWire: flags.trace
      ? view.wire
      : target.hosted && ((event) => showsLog && view.serverLog(event, flags.logLevel !== undefined)),
  };
  const began = performance.now();
  const client = await connectTo(target, options);
  showsLog = !load;
  try {
    if (flags.listen) {
      const again = { ...options, era: undefined, protocol: client.protocolVersion };
      if (flags.maxTime) setTimeout(() => stop.abort(STOPPED), flags.maxTime);
      const { listen } = await import('../../src/features/probe/listen.ts');
      return await listen(client, () => connectTo(target, again), {
        uris: flags.subscribe,
        maxOutageMs: flags.timeout ?? DEFAULT_TIMEOUT_MS,
        signal,
        report: (event) => invocation.emit(redacted({ json: event, render: () => renderEvent(event) })),
        warn: view.warning,
      }).catch((error) => (signal.aborted ? undefined : Promise.reject(error)));
    }
    const { idempotencyKey } = flags;
    const actionOptions = {
      signal,
      secrets,
      idempotencyKey,
      warn: view.warning,
      onProgress: view.progress,
      onTask: view.task,
      missingScopesFix: async () =>
        'url' in target
          ? (await import('../../src/auth/client/missing-scopes.ts')).missingScopesFix(target)
          : undefined,
    };
    if (flags.event !== undefined) {
      if (flags.maxTime) setTimeout(() => stop.abort(STOPPED), flags.maxTime).unref();
      const { followEvent } = await import('../../src/features/probe/events.ts');
      const report = (each: FollowReport) =>
        invocation.emit(redacted({ json: each, render: () => renderFollowed(each) }));
      return void (await followEvent(client, flags.event, args, flags, { ...actionOptions, report }));
    }
    const output =
      (await runAction(client, flags, args, actionOptions, load)) ??
      (await overview(client, target, actionOptions, performance.now() - began));
    for (const name of answers.unused) view.warning(`No input request used --answer ${quote(name)}.`);
    if (!('kind' in output)) return redacted(output);
    const isTerminal = process.stdout.isTTY === true;
    return redacted(resultOutput(output, { ...flags, isTerminal, note: view.note, warn: view.warning }));
  } catch (error) {
    // Disconnecting interrupts the waiting call, and the server's log of that would bury our message.
    if (hasCode(error, 'question.unanswered')) showsLog = false;
    throw error;
  } finally {
    view.clear();
    await client.close();
    recorder?.close();
  }
}

const statusOutput = (task: Task): Output => ({ json: task, render: () => `${renderStatus(task)}\n` });

async function runAction(
  client: Client,
  flags: ProbeFlags,
  given: GivenArguments,
  options: ActionOptions,
  load: LoadPlan | undefined,
): Promise<Output | ActionResult | undefined> {
  if (flags.call !== undefined && load) {
    const report = await runLoad(client, flags.call, given, load, options);
    return { json: report, failed: !report.ok, render: () => renderLoad(report) };
  }
  if (flags.call !== undefined && flags.detach) {
    const { args } = await prepareCall(client, flags.call, given, options);
    const { task, result } = await client.startTool(flags.call, args, options);
    if (task) return { json: task, render: () => `${oneLine(task.taskId)}\n` };
    options.warn('The server did not run this call as a task, so this is its result.');
    return { kind: 'call', result };
  }
  if (flags.call !== undefined) return { kind: 'call', ...(await callTool(client, flags.call, given, options)) };
  if (flags.task !== undefined) {
    if (flags.cancel) return statusOutput(await client.cancelTask(flags.task, options));
    if (flags.detach) return statusOutput(await client.getTask(flags.task, options));
    return { kind: 'call', result: await client.followTask(flags.task, options) };
  }
  if (flags.read !== undefined) return { kind: 'read', result: await readResource(client, flags.read, options) };
  if (flags.skill !== undefined) return { kind: 'read', result: await readSkillFile(client, flags.skill, options) };
  if (flags.directory !== undefined) {
    const resources = await client.readDirectory(flags.directory, options);
    return { json: { resources }, render: () => renderDirectory(resources) };
  }
  if (flags.prompt === undefined) return undefined;
  return { kind: 'prompt', result: await getPrompt(client, flags.prompt, given, options) };
}

async function overview(
  client: Client,
  target: ParsedTarget,
  options: ActionOptions,
  connectMs: number,
): Promise<Output> {
  const began = performance.now();
  const listing = overviewOf(client, options).then((lists) => ({ lists, listMs: performance.now() - began }));
  const [{ lists, listMs }, card] = await Promise.all([
    listing,
    'url' in target && client.transport === 'http' ? tolerantCard(target, options) : undefined,
  ]);
  const found = { ...lists, ...(card && { card }) };
  const timing = { connectMs, listMs };
  return { json: found, render: () => renderOverview(found, client, timing) };
}
