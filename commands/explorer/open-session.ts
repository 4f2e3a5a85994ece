// Turns the command line into a session, for both `probe -i` and `ui`.
import type { Browser } from '../../src/auth/client/options.ts';
import { InputRequestQueue } from '../../src/features/explorer/input-request-queue.ts';
import { ExplorerSession } from '../../src/features/explorer/session.ts';
import type { SessionOpener } from '../../src/features/explorer/workspace.ts';
import { Answers } from '../../src/features/probe/answers.ts';
import { newSampler } from '../../src/features/probe/sampling.ts';
import type { Recorder } from '../../src/features/recording/record/recorder.ts';
import { variableWarningsOf } from '../../src/hosts/named.ts';
import { parseTarget, withWatch } from '../../src/targets/target.ts';
import type { Invocation } from '../command.ts';
import { type ConnectionFlags, connectOptionsOf } from '../flags/connection.ts';
import type { InputFlags } from '../flags/input.ts';
import type { RecordFlags } from '../flags/record.ts';
import type { LiveView } from '../terminal/render/live.ts';

export type ExplorerFlags = ConnectionFlags & InputFlags & RecordFlags;

interface Surroundings {
  view: LiveView;
  visit: Browser | undefined;
  recorder: Recorder | undefined;
  signal: AbortSignal;
}

export const sessionOpener =
  (
    given: string | undefined,
    flags: ExplorerFlags,
    { command, secrets }: Invocation,
    { view, visit, recorder, signal }: Surroundings,
  ): SessionOpener =>
  (chosen) => {
    const words = { ...flags, target: chosen ?? given, command };
    const target = withWatch(parseTarget({ ...words, visit }, secrets));
    const inputRequests = new InputRequestQueue();
    const sampler = flags.sample ? newSampler(view.note, view.warning) : undefined;
    const options = {
      ...connectOptionsOf(flags, view),
      maxRounds: flags.maxRounds,
      logLevel: flags.logLevel,
      answer: new Answers(flags, secrets, inputRequests.prompter, sampler).handlers,
      signal,
      onTransport: recorder?.conversation,
    };
    const argv = ['probe', ...(chosen === undefined ? [] : [chosen]), ...process.argv.slice(3)];
    const session = new ExplorerSession(target, options, secrets, argv);
    inputRequests.session = session;
    session.wire.path = flags.record;
    for (const message of target.entry ? variableWarningsOf(target.entry) : []) {
      view.warning(message);
      session.warn(message);
    }
    return { session, inputRequests, words };
  };
