import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';
import { type ConnectionFlags, withConnectionFlags } from '../flags/connection.ts';
import { httpOption, httpSettingsOf, type ListenerFlags, withListenerFlags } from '../flags/listener.ts';
import { withRedactFlag } from '../flags/record.ts';

type Flags = ConnectionFlags & ListenerFlags & { output: string; redact?: string[] };

export const recordCommand: CommandDefinition<Flags> = {
  name: 'record',
  description: 'record the messages between a host and a server',

  declare(command) {
    withListenerFlags(
      withConnectionFlags(
        withRedactFlag(
          command
            .usage('-o <file> [options] <target | -- command…>')
            .requiredOption('-o, --output <file>', 'the recording to add to')
            .addOption(httpOption()),
        ),
      ),
    );
    // `run` refuses these, with the reason.
    for (const option of command.options)
      if (['--era', '--protocol', '--max-time'].includes(option.long ?? '')) option.hideHelp();
    return command;
  },

  async run(word, flags, { command, secrets, stopRequested }) {
    if (flags.era !== 'auto' || flags.protocol || flags.maxTime)
      throw usageError(
        'usage',
        'record leaves the era and the deadlines to the host.',
        'Leave out --era, --protocol and --max-time.',
      );
    const http = httpSettingsOf(flags);
    const [{ parseTarget }, { refuseSelfReference }, { Recorder }, { record }, { LiveView }] = await Promise.all([
      import('../../src/targets/target.ts'),
      import('../../src/targets/self-reference.ts'),
      import('../../src/features/recording/record/recorder.ts'),
      import('../../src/features/recording/record/record.ts'),
      import('../terminal/render/live.ts'),
    ]);
    const words = { ...flags, ...(http && { issuer: undefined }), target: word, command };
    const target = refuseSelfReference(parseTarget(words, secrets), http);
    const view = new LiveView(secrets);
    const recorder = new Recorder(flags.output, secrets, flags.redact, view.warning);
    const onWire = flags.trace ? view.wire : undefined;
    await record(target, {
      recorder,
      secrets,
      http,
      onWire,
      warn: view.warning,
      timeoutMs: flags.timeout,
      stopped: stopRequested(),
    });
    recorder.close();
    return undefined;
  },
};
