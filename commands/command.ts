import type { Command } from 'commander';
import type { Redactor } from '../src/secrets/redactor.ts';

/** What a command is given besides its own flags. */
export interface Invocation {
  /** The arguments after `--`. */
  command: string[] | undefined;
  /** Every command and its flags. */
  program: Command;
  /** Collects the secrets in the flags, so that they are redacted from all output. */
  secrets: Redactor;
  /** Resolves on SIGINT or SIGTERM. Once this is called, those signals no longer exit the process at once. */
  stopRequested(): Promise<void>;
  /** Prints one item of a stream, which under `--json` is one line. */
  emit(output: Output): void;
}

/** What a command returns. Commands never print their own results. */
export interface Output {
  /** Printed under `--json`. */
  json: unknown;
  render(): string | Promise<string>;
  /** Printed as it is, in place of `render`. */
  raw?: string | Uint8Array | undefined;
  /** True for findings or a tool error, which exit with 1. */
  failed?: boolean;
}

/** All that a program does with its arguments before `--`. */
export type Run = (args: string[], invocation: Omit<Invocation, 'program'>) => Promise<Output | undefined>;

export interface CommandDefinition<Flags = never, Argument = string | undefined> {
  name: string;
  description: string;
  /** The next step for flags that the command lacks, and that people try. */
  optionHints?: Readonly<Record<string, string>>;
  /** Declares the argument and flags. Keep its imports light: every command's are loaded at each start. */
  declare(command: Command): Command;
  run(argument: Argument, flags: Flags, invocation: Invocation): Promise<Output | undefined>;
}
