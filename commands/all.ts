import type { CommandDefinition } from './command.ts';
import { completionCommand } from './completion.ts';
import { conformanceCommand } from './conformance.ts';
import { doctorCommand } from './doctor.ts';
import { loginCommand } from './login.ts';
import { logoutCommand } from './logout.ts';
import { newCommand } from './new.ts';
import { pinCommand } from './pin.ts';
import { probeCommand } from './probe.ts';
import { recordCommand } from './record.ts';
import { replayCommand } from './replay.ts';
import { serveCommand } from './serve.ts';

export const COMMANDS: CommandDefinition<never, never>[] = [
  newCommand,
  serveCommand,
  probeCommand,
  conformanceCommand,
  doctorCommand,
  pinCommand,
  recordCommand,
  replayCommand,
  loginCommand,
  logoutCommand,
  completionCommand,
];
