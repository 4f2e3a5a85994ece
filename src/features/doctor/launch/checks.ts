// The stages from a command to its first response. Each reports only its own kind of failure; the first to fail is the
// cause.
import { spawnSync } from 'node:child_process';
import {
  asWarning,
  broken,
  type Check,
  chained,
  pass,
  type Rule,
  skip,
  untested,
  type Verdict,
  verdictOfError,
  warn,
} from '../../../checks/check.ts';
import type { Evidence } from '../../../checks/report/report.ts';
import { hasCode, TIMED_OUT } from '../../../client/errors.ts';
import { formatDuration } from '../../../common/duration.ts';
import { errorDataOf } from '../../../common/error-data.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { ALL_HOSTS, HOSTS } from '../../../hosts/hosts.ts';
import { findProgram } from '../../../transport/find-program.ts';
import type { Command } from '../../../transport/start-command.ts';
import { StdioTransport } from '../../../transport/stdio.ts';
import type { StdioContext } from '../context.ts';
import { HANDSHAKE, NEGOTIATION } from '../eras.ts';
import { launchAs } from './as-host.ts';
import { COMMAND_FOUND, programName, WINDOWS_SPAWN, windowsVerdict } from './command.ts';
import { BAD_FRAMING, LENGTH_FRAMED, LENGTH_FRAMED_OPENING } from './framing.ts';
import { fixForOutput } from './signatures.ts';
import { tildeFix } from './tilde.ts';

export const HOST_LAUNCH: Rule = {
  id: 'launch.as-host',
  title: 'The server starts the way its host starts it',
  fix: '',
};

/** The pipe buffer size on Windows. Linux has 64 KiB. */
const SMALLEST_PIPE_BYTES = 4 * 1024;
const SDK_LINE_BYTES = 10 * 1024 * 1024;

function runtimeOf(launch: Command): string | undefined {
  const path = /^(node|python[\d.]*)$/.test(programName(launch.command)) && findProgram(launch);
  return path
    ? `${path} ${spawnSync(path, ['--version'], { encoding: 'utf8', timeout: 2_000 }).stdout}`.trim()
    : undefined;
}

/** A violation with the server's output as evidence, and the fix that the output suggests. */
function withOutput({ failure, processes, target }: StdioContext, message: string, otherwise: string): Verdict {
  const output = { stderr: failure?.details?.stderr, stdout: processes.all.at(-1)?.stdout };
  const evidence = Object.entries({
    'error data': errorDataOf(failure?.details),
    ...output,
    runtime: runtimeOf(target),
  }).flatMap(([label, text]): Evidence[] => (typeof text === 'string' && text ? [{ label, text }] : []));
  const text = Object.values(output).join('\n');
  return broken(message, {
    evidence,
    fix: tildeFix(target, text, target.entry?.host) ?? fixForOutput(text) ?? otherwise,
  });
}

async function answersLengthFraming({ target, timeoutMs }: StdioContext): Promise<boolean> {
  const transport = new StdioTransport(target);
  const answered = new Promise((resolve) => {
    transport.onFrame = (line) => /^content-length:/i.test(line) && resolve(true);
  });
  transport.write(Buffer.from(LENGTH_FRAMED_OPENING));
  return settlesWithin(timeoutMs, answered).finally(() => transport.close());
}

const SILENT_EXIT =
  'The server must keep reading stdin. If it starts only when it is the main module, compare real paths, because npx runs it through a symlink.';

const NO_ANSWER =
  'Check that it is an MCP server on stdio, and that it flushes stdout after each message. If it is only slow, raise --timeout.';

export const LAUNCH_STAGES = chained<StdioContext>([
  { ...COMMAND_FOUND, run: ({ command }) => command?.verdict ?? pass() },
  { ...WINDOWS_SPAWN, run: ({ target }) => windowsVerdict(findProgram(target) ?? '', target.args) },
  {
    id: 'modules.load',
    title: 'The modules load, and their environment variables are set',
    fix: '',
    run: ({ target, failure }) =>
      hasCode(failure, 'module.invalid')
        ? verdictOfError(failure)
        : target.hosted
          ? pass()
          : skip('The target is not a folder of modules.'),
  },
  {
    id: 'launch.starts',
    title: 'The server starts and stays up',
    fix: '',
    run(context) {
      const { failure } = context;
      if (!failure || !['server.exited', 'server.not-found', 'server.not-started'].includes(failure.code))
        return pass();
      return withOutput(context, failure.message, failure.details?.exitCode === 0 ? SILENT_EXIT : failure.fix);
    },
  },
  {
    id: BAD_FRAMING,
    title: 'Messages are lines of JSON',
    spec: 'https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio',
    fix: LENGTH_FRAMED.fix,
    async run(context) {
      if (context.failure?.code === BAD_FRAMING) return verdictOfError(context.failure);
      if (context.processes.all.some(({ hasAnswered }) => hasAnswered) || context.failure?.code === 'server.bad-reply')
        return pass();
      const stderr = String(context.failure?.details?.stderr);
      if (/^\{(?=.*"jsonrpc")(?=.*"serverInfo")/m.test(stderr) && !context.processes.all.some(({ stdout }) => stdout))
        return broken('The server writes its responses to stderr.', {
          evidence: [{ label: 'stderr', text: stderr }],
          fix: 'Write messages to stdout, and only logs to stderr.',
        });
      if (await answersLengthFraming(context)) return broken(LENGTH_FRAMED.message);
      return untested('The server sent no message.', `Fix ${HANDSHAKE.id} first.`);
    },
  },
  NEGOTIATION,
  {
    ...HANDSHAKE,
    run(context) {
      const { failure } = context;
      if (!failure) return pass();
      return withOutput(context, failure.message, failure.code === TIMED_OUT ? NO_ANSWER : failure.fix);
    },
  },
]);

/** A legacy server may log at length that it does not know our `server/discover`, so it is measured again without. */
async function startupStderrBytes({ processes, traffic, survey, timeoutMs }: StdioContext): Promise<number> {
  const bytes = Math.max(...processes.all.map(({ stderrBytes }) => stderrBytes));
  const wasProbed = traffic.openings[0]?.method === 'server/discover' && survey?.visits[0]?.era === 'legacy';
  return bytes > SMALLEST_PIPE_BYTES && wasProbed ? processes.stderrBytesOfLegacyStart(timeoutMs) : bytes;
}

export const PROCESS_CHECKS: Check<StdioContext>[] = [
  {
    id: 'launch.speed',
    title: 'The server responds before hosts time out',
    fix: "Install an exact version in advance, defer heavy work until a call needs it, or raise the host's timeout.",
    run({ traffic, hosts, target: { entry } }) {
      const tookMs = traffic.openings.find((opening) => opening.tookMs !== undefined)?.tookMs ?? 0;
      const timedOut = (hosts.length > 0 ? hosts.map((id) => HOSTS[id]) : ALL_HOSTS).flatMap((host) => {
        const limit = (entry?.host === host && entry.startMs) || host.launch.startMs;
        return limit && tookMs > limit ? `${host.title} (${formatDuration(limit)})` : [];
      });
      const took = `The server's first response took ${formatDuration(tookMs)}`;
      return timedOut.length > 0
        ? warn(`${took}, which exceeds the timeout of ${timedOut.join(' and ')}.`)
        : pass(`${took}.`);
    },
  },
  {
    id: 'stdio.stderr-volume',
    title: 'The server writes little to stderr while it starts',
    fix: 'Log less during startup, or log to a file.',
    async run(context) {
      const bytes = await startupStderrBytes(context);
      if (bytes <= SMALLEST_PIPE_BYTES) return pass();
      return warn(
        `The server wrote ${bytes} bytes to stderr before its first response. It would hang under a client that does not read stderr.`,
      );
    },
  },
  {
    id: 'stdio.message-size',
    title: 'No message is too long for the official SDK',
    fix: 'Paginate long lists.',
    run: ({ traffic: { largestMessageBytes: bytes } }) =>
      bytes > SDK_LINE_BYTES
        ? warn(`The server sent a message of ${bytes} bytes, and the TypeScript SDK reads 10 MiB at most.`)
        : pass(),
  },
  {
    ...HOST_LAUNCH,
    async run({ target, hosts, connection, timeoutMs, survey }) {
      const named = hosts.map((id) => HOSTS[id]);
      const candidates = named.length > 0 ? named : target.entry ? [target.entry.host] : [];
      if (candidates.length === 0) return skip('No host is named. Add --host to start the server as that host would.');
      const options = { ...connection, era: survey?.visits[0]?.era, timeoutMs };
      const passes: string[] = [];
      for (const host of candidates) {
        const verdict = await launchAs(host, target, options);
        // We only approximate how a host starts a server, so this fails only if the user named the host with `--host`.
        if (verdict.status !== 'pass') return named.length > 0 ? verdict : asWarning(verdict);
        passes.push(verdict.message);
      }
      return pass(passes.join(' '));
    },
  },
];
