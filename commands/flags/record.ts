// `--record`, for every command that can save its conversation.
import type { Command } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import type { Recorder } from '../../src/features/recording/record/recorder.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import { each } from './connection.ts';

export interface RecordFlags {
  record?: string;
  redact?: string[];
}

export const withRedactFlag = (command: Command): Command =>
  command.option('--redact <field|text|/pattern/>', 'also mask this in the recording', each(String));

export const withRecordFlags = (command: Command): Command =>
  withRedactFlag(command.option('--record <file>', 'add the conversation to this recording'));

/** Pass the recorder's `conversation` to a connection as `onTransport`, and close the recorder at the end. */
export async function recorderFor(
  { record, redact }: RecordFlags,
  secrets: Redactor,
  warn: (message: string) => void,
): Promise<Recorder | undefined> {
  if (record === undefined) {
    if (redact) throw usageError('usage', '--redact does nothing here.', 'Add --record.');
    return undefined;
  }
  const { Recorder } = await import('../../src/features/recording/record/recorder.ts');
  return new Recorder(record, secrets, redact, warn);
}
