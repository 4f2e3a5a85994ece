import type { Client } from '../src/client/index.ts';
import { callTool, getPrompt } from '../src/probe/actions.ts';
import { type GivenArguments, readArguments } from '../src/probe/arguments.ts';
import { overviewOf } from '../src/probe/overview.ts';
import { connectTo, credentialsOf, parseTarget } from '../src/targets/target.ts';
import type { Invocation, Output } from './command.ts';
import type { ProbeFlags } from './probe.ts';
import { renderPrompt, renderResource, renderToolResult } from './render/content.ts';
import { LiveView } from './render/live.ts';
import { renderOverview } from './render/overview.ts';

export async function runProbe(
  word: string | undefined,
  flags: ProbeFlags,
  { command, secrets }: Invocation,
): Promise<Output> {
  const target = parseTarget({ ...flags, target: word, command }, secrets);
  const args = await readArguments(flags.arg, flags.args);
  const view = new LiveView(secrets);
  const began = performance.now();
  const client = await connectTo(target, {
    ...flags,
    timeoutMs: flags.timeout,
    maxTimeMs: flags.maxTime,
    onWarning: view.warning,
    onNotification: flags.logLevel && view.notification,
    onWire: flags.trace ? view.wire : undefined,
  });
  try {
    const output = await act(client, flags, args, view, secrets, performance.now() - began);
    return { ...output, render: async () => view.redact(await output.render(), credentialsOf(target)) };
  } finally {
    view.clear();
    await client.close();
  }
}

async function act(
  client: Client,
  flags: ProbeFlags,
  args: GivenArguments,
  view: LiveView,
  secrets: Invocation['secrets'],
  connectMs: number,
): Promise<Output> {
  const options = { warn: view.warning, onProgress: view.progress, secrets };
  if (flags.call !== undefined) {
    const { result, failed } = await callTool(client, flags.call, args, options);
    return { json: result, failed, render: () => renderToolResult(result) };
  }
  if (flags.read !== undefined) {
    const result = await client.readResource(flags.read, options);
    return { json: result, render: () => renderResource(result) };
  }
  if (flags.prompt !== undefined) {
    const result = await getPrompt(client, flags.prompt, args, options);
    return { json: result, render: () => renderPrompt(result) };
  }
  const began = performance.now();
  const overview = await overviewOf(client, view.warning);
  const timing = { connectMs, listMs: performance.now() - began };
  return { json: overview, render: () => renderOverview(overview, client, timing) };
}
