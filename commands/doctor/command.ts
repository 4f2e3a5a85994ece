import { InvalidArgumentError } from 'commander';
import { HOST_IDS, type HostId } from '../../src/targets/hosts.ts';
import type { CommandDefinition } from '../command.ts';
import { type ConnectionFlags, duration, each, withConnectionFlags } from '../flags/connection.ts';
import { type ReportFlags, withBaselineFlags, withReportFlags } from '../flags/report.ts';
import { type LockFlags, withLockFlags } from '../pin/command.ts';

export interface DoctorFlags extends ConnectionFlags, ReportFlags, LockFlags {
  config?: string;
  connect?: boolean;
  host?: HostId[];
  soak?: number;
  allowMalformed?: boolean;
}

function hostId(text: string): HostId {
  const id = HOST_IDS.find((each) => each === text);
  if (id) return id;
  throw new InvalidArgumentError(`Write one of ${HOST_IDS.join(', ')}.`);
}

export const doctorCommand: CommandDefinition<DoctorFlags> = {
  name: 'doctor',
  description: 'say why a server or a host config does not work, and how to fix it',

  declare(doctor) {
    const mcp = doctor
      .command('mcp')
      .description('examine one server, or with no target this machine and every host config')
      .usage('[options] [target | -- command…]')
      .option('--config <file>', 'read only this host config')
      .option('--connect', 'with no target, also start and contact every server that is found')
      .option('--host <name>', `judge and start it as this host would: ${HOST_IDS.join(', ')}`, each(hostId))
      .option('--allow-malformed', 'also send a remote server frames that could crash it')
      .option('--soak <duration>', 'hold a quiet HTTP stream open this long', duration);
    withConnectionFlags(withBaselineFlags(withReportFlags(withLockFlags(mcp))).optionsGroup('Connection:'));
    const timeout = mcp.options.find(({ long }) => long === '--timeout');
    if (timeout) timeout.description = 'how long the server may stay quiet (default: 30s)';
    return mcp;
  },

  run: async (target, flags, invocation) => (await import('./run.ts')).runDoctor(target, flags, invocation),
};
