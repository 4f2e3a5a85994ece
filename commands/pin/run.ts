import { describeChanges, identicalChanges, textsOf } from '../../src/checks/drift.ts';
import type { ConnectOptions } from '../../src/client/index.ts';
import { ToolkitError } from '../../src/common/errors.ts';
import { oneLine, plural, printable, quote } from '../../src/common/text.ts';
import { PINNED_LISTS } from '../../src/contract/contract.ts';
import type { Change } from '../../src/contract/drift.ts';
import { DEFAULT_LOCK, requireLock } from '../../src/contract/lock.ts';
import { checkPin, type Pinned, pin } from '../../src/features/pin/pin.ts';
import { checkTypes, checkTypesPath, pinnedServer, writeTypes } from '../../src/features/pin/types.ts';
import { proxiedTargets } from '../../src/features/proxy/targets.ts';
import { refuseConfigAsTarget } from '../../src/hosts/named.ts';
import { isCoreList, NOUNS } from '../../src/protocol/methods.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import { type ParsedTarget, parseTarget } from '../../src/targets/target.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive, connectOptionsOf } from '../flags/connection.ts';
import { LiveView } from '../terminal/render/live.ts';
import { failureOf, reporter, reportFailure } from '../terminal/report-output.ts';
import type { Declared, PinFlags } from './options.ts';

const changeLines = (same: [Change, ...Change[]]): string[] => [
  oneLine(`${same[0].class}: ${describeChanges(same)}`),
  ...textsOf(same[0]).map(([side, text]) => printable(`${side}: ${text}`).replace(/^/gm, '  │ ')),
];

const wroteTypes = (key: string, path: string): string => oneLine(`Wrote the types of ${quote(key)} to ${path}.`);

function pinnedOutput({ key, contract, changes, similarKey }: Pinned, lock: string, types: string | undefined): Output {
  const view = contract.views.modern ?? contract.views.legacy;
  const counts = PINNED_LISTS.map((list) => [list, Object.keys(view?.[list] ?? {}).length] as const).filter(
    ([list, count]) => isCoreList(list) || count > 0,
  );
  const amounts = counts.map(([list, count]) => plural(count, NOUNS[list]));
  const held = `${amounts.slice(0, -1).join(', ')} and ${amounts.at(-1)}`;
  const lines = [
    oneLine(
      `${changes?.length === 0 ? 'No change to' : 'Pinned'} ${quote(key)} in ${lock}: ${held}, in ${contract.revisions.join(', ')}.`,
    ),
    ...identicalChanges(changes ?? []).flatMap(changeLines),
    ...(similarKey ? [oneLine(`If this is ${quote(similarKey)} under a new name, delete that entry.`)] : []),
    ...(types ? [wroteTypes(key, types)] : []),
  ];
  return {
    json: {
      ok: true,
      lock,
      server: key,
      revisions: contract.revisions,
      counts: Object.fromEntries(counts),
      changes: changes ?? [],
      types,
    },
    render: () => `${lines.join('\n')}\n`,
  };
}

/** `--types` with no target, which starts no server. */
export async function runTypes(types: string, flags: PinFlags, { secrets }: Invocation): Promise<Output> {
  checkTypesPath(types);
  const lock = requireLock(flags.lock ?? DEFAULT_LOCK);
  const [server, contract] = pinnedServer(lock, flags.server);
  if (flags.check) {
    const sections = [{ id: 'pin', title: 'Pin', data: { lock: lock.path, server, changes: [] } }];
    const findings = { title: `${types} against ${lock.path}`, sections, checks: [checkTypes(types, lock, contract)] };
    return reporter(flags, secrets)(findings, { showPassed: true, sources: [lock.path] });
  }
  await writeTypes(types, contract);
  return { json: { ok: true, lock: lock.path, server, types }, render: () => `${wroteTypes(server, types)}\n` };
}

/** A server may list other tools for a host with these capabilities. Nothing is called, so nothing needs a real answer. */
function declaring(declared: readonly Declared[]): ConnectOptions {
  const decline = () => ({ action: 'decline' }) as const;
  const sampling = () => Promise.reject(new Error('mcprig pin has no model.'));
  return {
    apps: declared.includes('apps'),
    answer: {
      ...(declared.includes('elicitation') && { form: decline, url: decline }),
      ...(declared.includes('sampling') && { sampling }),
      ...(declared.includes('roots') && { roots: () => ({ roots: [] }) }),
    },
  };
}

const optionsOf = (flags: PinFlags, view: LiveView): ConnectOptions => ({
  ...connectOptionsOf(flags, view),
  ...(flags.declare && declaring(flags.declare)),
});

/** Every server that `proxy --config` would start. One that fails does not stop the others. */
export async function runPinAll(flags: PinFlags, { secrets }: Invocation): Promise<Output> {
  const { lock = DEFAULT_LOCK } = flags;
  const view = new LiveView(secrets);
  const context = { secrets, http: undefined, warn: view.warning };
  const servers = proxiedTargets([], { ...flags, visit: browserIfInteractive(flags) }, context);
  const options = optionsOf(flags, view);
  const forEach = async <T>(work: (target: ParsedTarget) => Promise<T>) => {
    const results: { name: string; result: T | ToolkitError }[] = [];
    for (const { target } of servers) {
      const result = await work(target).catch((error) =>
        error instanceof ToolkitError && !error.code.startsWith('lock.') ? error : Promise.reject(error),
      );
      results.push({ name: target.entry?.name ?? '', result });
    }
    return results;
  };
  if (flags.check) {
    const output = reporter(flags, secrets);
    const checks = (await forEach((target) => checkPin(target, lock, options, flags))).flatMap(({ name, result }) =>
      (result instanceof ToolkitError ? [failureOf(result)] : result.checks).map((check) => ({
        ...check,
        target: name,
      })),
    );
    return output({ title: `${flags.config} against ${lock}`, checks }, { sources: [lock] });
  }
  const outputs = (await forEach((target) => pin(target, lock, options))).map(({ name, result }): Output => {
    if (!(result instanceof ToolkitError)) return pinnedOutput(result, lock, undefined);
    const [message, fix] = [secrets.text(result.message), secrets.text(result.fix)];
    const json = { ok: false, server: name, error: { code: result.code, message, fix } };
    return { json, failed: true, render: () => `${oneLine(`${quote(name)} is not pinned. ${message} ${fix}`)}\n` };
  });
  const failed = outputs.some((output) => output.failed);
  return {
    json: { ok: !failed, lock, servers: outputs.map(({ json }) => json) },
    failed,
    render: async () => (await Promise.all(outputs.map((output) => output.render()))).join(''),
  };
}

export async function runPin(
  word: string | undefined,
  flags: PinFlags,
  { command, secrets }: Invocation,
): Promise<Output> {
  if (word !== undefined && flags.config === undefined) refuseConfigAsTarget(word);
  const target = parseTarget({ ...flags, target: word, command, visit: browserIfInteractive(flags) }, secrets);
  const { lock = DEFAULT_LOCK, types } = flags;
  if (types !== undefined) checkTypesPath(types);
  const view = new LiveView(secrets);
  await installFirst(target, view.note);
  const options = optionsOf(flags, view);
  if (!flags.check) {
    const pinned = await pin(target, lock, options);
    if (types) await writeTypes(types, pinned.contract);
    return pinnedOutput(pinned, lock, types);
  }
  const output = reporter(flags, secrets);
  const findings = await checkPin(target, lock, options, flags).catch((error) =>
    reportFailure(error, `Drift from ${lock}`, flags, secrets),
  );
  return output(findings, { showPassed: true, sources: [lock] });
}
