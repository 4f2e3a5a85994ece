// From a command to its first answer. Each stage claims the failures of its own kind, and the first to do so is the cause.
import { spawnSync } from 'node:child_process';
import {
  broken,
  type Check,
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
import { settlesWithin } from '../../../common/eventually.ts';
import { ALL_HOSTS, HOSTS } from '../../../targets/hosts.ts';
import { type Command, StdioTransport } from '../../../transport/stdio.ts';
import { HANDSHAKE, NEGOTIATION } from '../eras.ts';
import type { Launched } from '../examination.ts';
import { launchAs } from './as-host.ts';
import { COMMAND_FOUND, findProgram, programName, WINDOWS_SPAWN, windowsVerdict } from './command.ts';
import { BAD_FRAMING, LENGTH_FRAMED, LENGTH_FRAMED_OPENING } from './framing.ts';
import { fixForOutput } from './signatures.ts';

export const HOST_LAUNCH: Rule = { id: 'launch.as-host', title: 'The server starts as its host starts it', fix: '' };

/** The pipe of Windows. Linux has 64 KiB. */
const SMALLEST_PIPE_BYTES = 4 * 1024;
const SDK_LINE_BYTES = 10 * 1024 * 1024;

function runtimeOf(launch: Command): string | undefined {
  const path = /^(node|python[\d.]*)$/.test(programName(launch.command)) && findProgram(launch);
  return path
    ? `${path} ${spawnSync(path, ['--version'], { encoding: 'utf8', timeout: 2_000 }).stdout}`.trim()
    : undefined;
}

/** What the server printed, and the fix that it points to. */
function withOutput({ failure, processes, target }: Launched, message: string, otherwise: string): Verdict {
  const output = { stderr: failure?.details?.stderr, stdout: processes.all.at(-1)?.stdout };
  const evidence = Object.entries({ ...output, runtime: runtimeOf(target) }).flatMap(([label, text]): Evidence[] =>
    typeof text === 'string' && text ? [{ label, text }] : [],
  );
  return broken(message, { evidence, fix: fixForOutput(Object.values(output).join('\n')) ?? otherwise });
}

async function answersLengthFraming({ target, patienceMs }: Launched): Promise<boolean> {
  const link = new StdioTransport(target);
  const answered = new Promise((resolve) => {
    link.onFrame = (line) => /^content-length:/i.test(line) && resolve(true);
  });
  link.write(Buffer.from(LENGTH_FRAMED_OPENING));
  return settlesWithin(patienceMs, answered).finally(() => link.close());
}

const SILENT_EXIT =
  'It must keep reading stdin. If it starts only as the main module, compare real paths: npx starts it through a link.';

const NO_ANSWER =
  'Check that it is an MCP server on stdio, and that it flushes stdout after each message. If it is only slow, raise --timeout.';

export const LAUNCH_STAGES: Check<Launched>[] = [
  { ...COMMAND_FOUND, run: ({ command }) => command?.verdict ?? pass() },
  {
    ...WINDOWS_SPAWN,
    needs: [COMMAND_FOUND.id],
    run: ({ target }) => windowsVerdict(findProgram(target) ?? '', target.args),
  },
  {
    id: 'modules.load',
    title: 'The modules load, and have their variables',
    fix: '',
    needs: [COMMAND_FOUND.id],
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
    needs: ['modules.load'],
    run(exam) {
      const { failure } = exam;
      if (!failure || !['server.exited', 'server.not-found', 'server.not-started'].includes(failure.code))
        return pass();
      return withOutput(exam, failure.message, failure.details?.exitCode === 0 ? SILENT_EXIT : failure.fix);
    },
  },
  {
    id: BAD_FRAMING,
    title: 'Messages are lines of JSON',
    spec: 'https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio',
    fix: LENGTH_FRAMED.fix,
    needs: ['launch.starts'],
    async run(exam) {
      if (exam.failure?.code === BAD_FRAMING) return verdictOfError(exam.failure);
      if (exam.processes.all.some(({ hasAnswered }) => hasAnswered) || exam.failure?.code === 'server.bad-reply')
        return pass();
      const stderr = String(exam.failure?.details?.stderr);
      if (/^\{(?=.*"jsonrpc")(?=.*"serverInfo")/m.test(stderr) && !exam.processes.all.some(({ stdout }) => stdout))
        return broken('The server writes its answers to stderr.', {
          evidence: [{ label: 'stderr', text: stderr }],
          fix: 'Write messages to stdout, and only logs to stderr.',
        });
      if (await answersLengthFraming(exam)) return broken(LENGTH_FRAMED.message);
      return untested('The server sent no message.', `Fix ${HANDSHAKE.id} first.`);
    },
  },
  { ...NEGOTIATION, needs: [BAD_FRAMING] },
  {
    ...HANDSHAKE,
    needs: [NEGOTIATION.id],
    run: (exam) =>
      exam.failure
        ? withOutput(exam, exam.failure.message, exam.failure.code === TIMED_OUT ? NO_ANSWER : exam.failure.fix)
        : pass(),
  },
];

export const PROCESS_CHECKS: Check<Launched>[] = [
  {
    id: 'launch.speed',
    title: 'The server answers before hosts give up',
    fix: 'Install it beforehand at an exact version, put off heavy work until a call needs it, or raise the limit in the host.',
    run({ witness, hosts, target: { entry } }) {
      const tookMs = witness.openings.find((opening) => opening.tookMs !== undefined)?.tookMs ?? 0;
      const impatient = (hosts.length > 0 ? hosts.map((id) => HOSTS[id]) : ALL_HOSTS).flatMap((host) => {
        const limit = (entry?.host === host && entry.startMs) || host.launch.startMs;
        return limit && tookMs > limit ? `${host.title} (${formatDuration(limit)})` : [];
      });
      const said = `Its first answer took ${formatDuration(tookMs)}`;
      return impatient.length > 0
        ? warn(`${said}, which is past the limit of ${impatient.join(' and ')}.`)
        : pass(`${said}.`);
    },
  },
  {
    id: 'stdio.stderr-volume',
    title: 'The server writes little to stderr while it starts',
    fix: 'Log less at the start, or to a file.',
    run({ processes }) {
      const bytes = Math.max(...processes.all.map(({ stderrBytes }) => stderrBytes));
      if (bytes <= SMALLEST_PIPE_BYTES) return pass();
      return warn(
        `It wrote ${bytes} bytes before its first answer. Under a client that does not read stderr, it would hang.`,
      );
    },
  },
  {
    id: 'stdio.message-size',
    title: 'No message is too long for the official SDK',
    fix: 'Give long lists in pages.',
    run: ({ witness: { largestMessageBytes: bytes } }) =>
      bytes > SDK_LINE_BYTES
        ? warn(`One message had ${bytes} bytes, and the TypeScript SDK reads 10 MiB at most.`)
        : pass(),
  },
  {
    ...HOST_LAUNCH,
    async run({ target, hosts, connection, patienceMs, survey }) {
      const named = hosts.map((id) => HOSTS[id]);
      const candidates = named.length > 0 ? named : target.entry ? [target.entry.host] : [];
      if (candidates.length === 0) return skip('Add --host to start it as a host would.');
      const options = { ...connection, era: survey?.visits[0]?.era, timeoutMs: patienceMs };
      const said: string[] = [];
      for (const host of candidates) {
        const verdict = await launchAs(host, target, options);
        // How a host starts a server is known only roughly, so it takes the user's own question to make this fail.
        if (verdict.status !== 'pass') return named.length > 0 ? verdict : { ...verdict, status: 'warn' };
        said.push(verdict.message);
      }
      return pass(said.join(' '));
    },
  },
];
