import type { Command } from 'commander';
import type { Redactor } from '../src/secrets/redactor.ts';

/** What a command is given besides its own flags. */
export interface Invocation {
  /** The words after `--`. */
  command: string[] | undefined;
  /** Every command and its flags. */
  program: Command;
  /** Learns the secrets among the flags, so that nothing printed repeats them. */
  secrets: Redactor;
  /** Resolves on SIGINT or SIGTERM. Calling it takes over from the default, which is to exit at once. */
  stopRequested(): Promise<void>;
  /** Prints one item of a stream, which under `--json` is one line. */
  emit(output: Output): void;
}

/** A command returns this and prints no result itself. */
export interface Output {
  /** Printed under `--json`. */
  json: unknown;
  render(): string | Promise<string>;
  /** Findings or a tool error: exit code 1. */
  failed?: boolean;
}

export interface CommandDefinition<Flags = never, Argument = string | undefined> {
  name: string;
  description: string;
  /** Declares the argument and flags. Keep its imports light: every command's are loaded at each start. */
  declare(command: Command): Command;
  run(argument: Argument, flags: Flags, invocation: Invocation): Promise<Output | undefined>;
}
