import { DEFAULT_LOCK, readLock, requireLock } from '../../src/contract/lock.ts';
import { COVERAGE, DOCTOR_TIMEOUT_MS, doctor } from '../../src/features/doctor/doctor.ts';
import type { Invocation, Output } from '../command.ts';
import { LiveView } from '../terminal/render/live.ts';
import { reporter } from '../terminal/report-output.ts';
import type { DoctorFlags } from './options.ts';

export async function runDoctor(
  target: string | undefined,
  flags: DoctorFlags,
  { command, secrets }: Invocation,
): Promise<Output> {
  const report = reporter(flags, secrets);
  const { host: hosts = [], era, protocol, timeout: timeoutMs = DOCTOR_TIMEOUT_MS, maxTime: maxTimeMs, failOn } = flags;
  const view = new LiveView(secrets);
  const onWire = flags.trace ? view.wire : undefined;
  const lock = flags.lock === undefined ? readLock(DEFAULT_LOCK) : requireLock(flags.lock);
  return report(
    await doctor({
      words: { ...flags, target, command, host: hosts[0] },
      settings: {
        connection: { era, protocol, timeoutMs, maxTimeMs, onWire },
        hosts,
        budget: flags.budget,
        directories: flags.directory,
        soakMs: flags.soak,
        allowMalformed: flags.allowMalformed,
        issuer: flags.issuer,
      },
      lockOptions: { lock, isNamed: flags.lock !== undefined, failOn },
      connect: flags.connect === true,
      secrets,
      onInstall: view.note,
    }),
    { ...COVERAGE, sources: command ?? [flags.config, target] },
  );
}
