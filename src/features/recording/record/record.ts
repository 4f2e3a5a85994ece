// `record`: a proxy between a host and a server, whichever transport each of them uses.
import { bothTaps } from '../../../client/connect.ts';
import { usageError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { printable } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { moduleErrorIn, type ParsedTarget } from '../../../targets/target.ts';
import { readableLog } from '../../../telemetry/log-format.ts';
import type { Command } from '../../../transport/start-command.ts';
import { StdioTransport } from '../../../transport/stdio.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import type { HttpSettings } from '../../serve/http-settings.ts';
import type { NodeEndpoint } from '../../serve/listener.ts';
import { PendingRequests } from '../bridge/pending-requests.ts';
import { bridgeToStdio, readStdin, runUntilClosed, type StdioOptions } from '../bridge/stdio.ts';
import { type ListerOptions, listerOf } from './lister.ts';
import type { Recorder } from './recorder.ts';

interface RecordOptions extends StdioOptions {
  recorder: Recorder;
  secrets: Redactor;
  /** The host uses stdio without it. */
  http: HttpSettings | undefined;
  onWire: Tap | undefined;
  warn(message: string): void;
}

type Settings = RecordOptions & ListerOptions;

const LAST_OUTPUT_MS = 1_000;
/** A host that has asked us to stop kills us after about two seconds. */
const LAST_LISTING_MS = 1_500;

const tapFor = (target: ParsedTarget, transport: TransportName, options: Settings): Tap =>
  bothTaps(options.recorder.conversation(transport, { lister: listerOf(target, options) }), options.onWire);

/** stdio on both sides: the pipes are joined, so every byte passes as it is, and a copy is parsed for the recording. */
function joinPipes(command: Command, options: Settings): Promise<void> {
  const tap = tapFor(command, 'stdio', options);
  const pending = new PendingRequests();
  const server = new StdioTransport(command, tap);
  const { stdin, stdout, stderr } = server.pipes;
  process.stdin.pipe(stdin);
  // A plain pipe would pause for a slow host, and what it left unread would be lost when the server exits.
  stdout.on('data', (chunk: Buffer) => {
    process.stdout.write(chunk);
    if (process.stdout.writableLength <= limits.replyBytes) return;
    stdout.pause();
    process.stdout.once('drain', () => stdout.resume());
  });
  const stdoutEnded = new Promise((resolve) => stdout.on('end', resolve));
  stderr.pipe(process.stderr, { end: false });
  // Deferred, so that forwarding the frame comes first.
  server.onFrame = (frame) => queueMicrotask(() => pending.received(frame));
  const stdinClosed = readStdin((frame) => {
    tap({ kind: 'sent', frame });
    pending.sent(frame);
  });
  const hostIsDone = stdinClosed
    .then(() => pending.answered(options.timeoutMs))
    .then(() => settlesWithin(LAST_OUTPUT_MS, stdoutEnded));
  return runUntilClosed(server, hostIsDone, options);
}

const showLog = (text: string, secrets: Redactor): void =>
  void process.stderr.write(`${printable(secrets.text(text))}\n`);

/** Over stdio a module's `@auth` would go unchecked, so modules are served on HTTP, which checks it. */
async function serveModules(
  command: Command,
  { open }: HttpSettings,
  secrets: Redactor,
): Promise<{ url: string; server: StdioTransport }> {
  const args = [...(command.args ?? []), '--http', '0', ...(open ? ['--no-auth'] : [])];
  return new Promise((resolve, reject) => {
    let url: string | undefined;
    const server: StdioTransport = new StdioTransport({ ...command, args }, (event) => {
      if (event.kind !== 'stderr') return;
      if (url) return showLog(event.text, secrets);
      url = /Serving .* at (http:\S+)$/.exec(readableLog(event.text))?.[1];
      if (url) resolve({ url, server });
    });
    server.onLost = (error) => {
      const refusal = moduleErrorIn(error) ?? error;
      const fix = 'Start mcprig serve --http yourself and record its URL, or let everyone in with --no-auth.';
      reject(refusal.fix.includes('--issuer') ? usageError(refusal.code, refusal.message, fix) : refusal);
    };
  });
}

async function recordOnHttp(target: ParsedTarget, http: HttpSettings, options: Settings): Promise<void> {
  const { secrets } = options;
  const [{ listenUntilStopped }, { AuthPolicy }] = await Promise.all([
    import('../../serve/listener.ts'),
    import('../../../auth/resource-server/auth-policy.ts'),
  ]);
  const policy = new AuthPolicy(http);
  const listen = (endpoint: NodeEndpoint & { close(): Promise<void> }, stopped = options.stopped): Promise<void> => {
    const drain = () => endpoint.close();
    // Again at the end, for what a last request opened while the listener was closing.
    return listenUntilStopped(endpoint, { settings: http, policy, banner: 'Recording', stopped, drain }).finally(drain);
  };
  if ('command' in target && !target.hosted) {
    const { HttpBridge } = await import('../bridge/http-bridge.ts');
    const start = (): StdioTransport => {
      const tap = tapFor(target, 'stdio', options);
      const logging: Tap = (event) => (event.kind === 'stderr' ? showLog(event.text, secrets) : tap(event));
      logging.onEnd = tap.onEnd;
      return new StdioTransport(target, logging);
    };
    return listen(new HttpBridge(start));
  }
  const { HttpProxy } = await import('./http-proxy.ts');
  if (!('command' in target)) return listen(new HttpProxy(target, { ...options, stripsToken: policy.isEnabled }));
  const { url, server } = await serveModules(target, http, secrets);
  const lost = new Promise<void>((_resolve, reject) => {
    server.onLost = reject;
  });
  // The modules' server inherits the fixed token, so that one is forwarded.
  const proxy = new HttpProxy({ url }, { ...options, stripsToken: policy.isEnabled && !policy.fixedToken });
  return listen(proxy, Promise.race([options.stopped, lost])).finally(() => server.close());
}

async function relay(target: ParsedTarget, options: Settings): Promise<void> {
  if (options.http) return recordOnHttp(target, options.http, options);
  if ('command' in target) return joinPipes(target, options);
  const { RemoteTransport } = await import('./remote.ts');
  const onTransport = (transport: TransportName): Tap => tapFor(target, transport, options);
  return bridgeToStdio(new RemoteTransport(target, { ...options, onTransport }), options);
}

export async function record(target: ParsedTarget, options: RecordOptions): Promise<void> {
  const { recorder, stopped } = options;
  const finished = new AbortController();
  try {
    await relay(target, { ...options, signal: finished.signal });
  } finally {
    const listed = recorder.listed();
    await Promise.race([listed, stopped.then(() => settlesWithin(LAST_LISTING_MS, listed))]);
    finished.abort(new Error('The recording was stopped before the server had listed its tools.'));
    await listed;
  }
}
