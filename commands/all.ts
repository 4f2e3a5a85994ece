import type { CommandDefinition } from './command.ts';
import { completionCommand } from './completion/command.ts';
import { conformanceCommand } from './conformance/command.ts';
import { doctorCommand } from './doctor/command.ts';
import { fuzzCommand } from './fuzz/command.ts';
import { loginCommand } from './login/command.ts';
import { logoutCommand } from './logout/command.ts';
import { newCommand } from './new/command.ts';
import { packCommand } from './pack/command.ts';
import { pinCommand } from './pin/command.ts';
import { probeCommand } from './probe/command.ts';
import { proxyCommand } from './proxy/command.ts';
import { recordCommand } from './record/command.ts';
import { replayCommand } from './replay/command.ts';
import { serveCommand } from './serve/command.ts';
import { testCommand } from './test/command.ts';
import { uiCommand } from './ui/command.ts';

export const COMMANDS: CommandDefinition<never, never>[] = [
  newCommand,
  serveCommand,
  packCommand,
  proxyCommand,
  probeCommand,
  uiCommand,
  testCommand,
  conformanceCommand,
  fuzzCommand,
  doctorCommand,
  pinCommand,
  recordCommand,
  replayCommand,
  loginCommand,
  logoutCommand,
  completionCommand,
];
