import { type Command, Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import type { EventFlags } from '../../src/features/probe/events.ts';
import type { LoadFlags } from '../../src/features/probe/load/load.ts';
import { DELIVERY_MODES } from '../../src/protocol/events.ts';
import {
  type ConnectionFlags,
  count,
  duration,
  each,
  perSecond,
  webUrl,
  withConnectionFlags,
} from '../flags/connection.ts';
import { type InputFlags, withInputFlags } from '../flags/input.ts';
import { type RecordFlags, withRecordFlags } from '../flags/record.ts';

const OUTPUT_FORMATS = ['text', 'json', 'raw'] as const;

export interface ProbeFlags extends ConnectionFlags, EventFlags, InputFlags, LoadFlags, RecordFlags {
  call?: string;
  read?: string;
  prompt?: string;
  skill?: string;
  directory?: string;
  task?: string;
  listen?: boolean;
  event?: string;
  interactive?: boolean;
  load?: number;
  arg?: string[];
  args?: string;
  argFile?: string[];
  output?: (typeof OUTPUT_FORMATS)[number];
  save?: string;
  maxSilence?: number;
  detach?: boolean;
  cancel?: boolean;
  subscribe?: string[];
  idempotencyKey?: string;
  resend?: boolean;
}

type Flag = keyof ProbeFlags;

const ACTIONS: Flag[] = ['call', 'read', 'prompt', 'skill', 'directory', 'task', 'listen', 'event', 'interactive'];

/** The actions whose result has content, and the flags that print something else in its place. */
const WITH_CONTENT: Flag[] = ['call', 'read', 'prompt', 'skill', 'task'];
const WITHOUT_CONTENT: Flag[] = ['load', 'detach', 'cancel'];

const WEBHOOK_FLAGS: Flag[] = ['webhookCert', 'webhookPort', 'webhookUrl'];

/** Flags that have no effect unless one of some other flags is given. */
const DEPENDENCIES: [flags: Flag[], oneOf: Flag[]][] = [
  [
    ['arg', 'args', 'argFile'],
    ['call', 'prompt', 'event'],
  ],
  [['delivery', 'cursor', 'maxAge', 'count', ...WEBHOOK_FLAGS], ['event']],
  [['maxAge'], ['cursor']],
  [['answer', 'decline', 'sample', 'maxRounds'], ACTIONS],
  [['detach'], ['call', 'task']],
  [['cancel'], ['task']],
  [['subscribe', 'maxSilence'], ['listen']],
  [['load'], ['call']],
  [['concurrency', 'rate', 'threshold'], ['load']],
  [['idempotencyKey', 'resend'], ['call']],
];

const flagName = (flag: Flag): string => `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

export function checkCombination(flags: ProbeFlags): void {
  const isGiven = (flag: Flag): boolean => flags[flag] !== undefined;
  const actions = ACTIONS.filter(isGiven).map(flagName);
  if (actions.length > 1)
    throw usageError('usage', `${actions.join(' and ')} cannot be used together.`, 'Give one of them.');
  for (const [dependants, oneOf] of DEPENDENCIES) {
    const ineffective = oneOf.some(isGiven) ? undefined : dependants.find(isGiven);
    if (ineffective)
      throw usageError(
        'usage',
        `${flagName(ineffective)} does nothing here.`,
        `Add ${oneOf.map(flagName).join(' or ')}.`,
      );
  }
  const forWebhook = flags.delivery === 'webhook' ? undefined : WEBHOOK_FLAGS.find(isGiven);
  if (forWebhook) throw usageError('usage', `${flagName(forWebhook)} does nothing here.`, 'Add --delivery webhook.');
  if (flags.json && flags.output !== undefined && flags.output !== 'json')
    throw usageError('usage', `--json and --output ${flags.output} cannot be used together.`, 'Give one of them.');
  const needsContent = flags.output === 'raw' ? '--output raw' : isGiven('save') && '--save';
  if (needsContent && (!WITH_CONTENT.some(isGiven) || WITHOUT_CONTENT.some(isGiven)))
    throw usageError(
      'usage',
      `${needsContent} needs a result with content.`,
      `Use it with ${WITH_CONTENT.map(flagName).join(' or ')}, and without ${WITHOUT_CONTENT.map(flagName).join(' or ')}.`,
    );
  for (const flag of ['idempotencyKey', 'save', 'cursor'] as const)
    if (flags[flag] === '')
      throw usageError('usage', `${flagName(flag)} is empty.`, 'Check the variable that it comes from.');
}

export function withProbeFlags(command: Command): Command {
  withRecordFlags(command)
    .usage('[options] <target | -- command…>')
    .addOption(
      new Option('-i, --interactive', 'explore the server in a terminal UI').conflicts(['json', 'output', 'trace']),
    )
    .option('--call <tool>', 'call a tool')
    .option('--read <uri>', 'read a resource')
    .option('--prompt <name>', 'get a prompt')
    .option('--skill <name[/path]|uri>', "read a skill's SKILL.md or another of its files, and verify it")
    .option('--directory <uri>', 'list a folder of a skill')
    .option('--arg <name=value>', "an argument, converted to the type in the tool's schema", each(String))
    .option('--arg-file <name=file>', 'an argument from a file or - for stdin, as text, JSON or base64', each(String))
    .option('--args <json|@file|->', 'all arguments, as one JSON object')
    .addOption(
      new Option('--output <format>', 'text to read, json as with --json, or raw for the content alone').choices(
        OUTPUT_FORMATS,
      ),
    )
    .option('--save <folder>', "write the result's images, audio and resources to new files in this folder")
    .option('--idempotency-key <key>', 'let the server recognise a repeat of this call')
    .option('--resend', 'send a tool call once more if its stream breaks, although it may run twice');
  withInputFlags(command)
    .optionsGroup('Tasks:')
    .option('--task <id>', "wait for a task's result")
    .option('--detach', "do not wait: print the new task's id, or with --task its status")
    .option('--cancel', 'with --task, cancel it')
    .optionsGroup('Changes:')
    .option('--listen', "print the server's change notifications until Ctrl-C or --max-time")
    .option('--subscribe <uri>', 'watch this resource (default: all that are listed)', each(String))
    .option(
      '--max-silence <duration>',
      'reopen a stream that has carried nothing for this long (default: 5m)',
      duration,
    )
    .optionsGroup('Events:')
    .option('--event <name>', 'print the events of this type until Ctrl-C, --count or --max-time')
    .addOption(
      new Option('--delivery <mode>', 'how they come (default: the first offered of push, poll and webhook)').choices(
        DELIVERY_MODES,
      ),
    )
    .option('--cursor <cursor>', 'replay from this position')
    .option('--max-age <duration>', 'with --cursor: replay no event older than this', duration)
    .option('--count <count>', 'end after this many events, and exit 1 with fewer', count)
    .option('--webhook-cert <file>', 'receive over HTTPS, with the private key and certificate in this PEM file')
    .option('--webhook-port <port>', 'receive on this port of 127.0.0.1 (default: a free one)', count)
    .option('--webhook-url <url>', 'the URL at which the server reaches that port, as through a tunnel', webUrl)
    .optionsGroup('Load:')
    .addOption(
      new Option('--load <duration>', 'repeat the call for this long, and measure it')
        .argParser(duration)
        .conflicts(['detach', 'idempotencyKey', 'resend']),
    )
    .option('--concurrency <count>', 'calls in flight at once (default: 10, or up to 1000 with --rate)', count)
    .option('--rate <count>', 'start this many calls a second, however slow the replies are', perSecond)
    .option('--threshold <bound>', "exit 1 unless this is met, such as 'p99<200ms' or 'errors<1%'", each(String))
    .optionsGroup('Connection:');
  return withConnectionFlags(command);
}
