// `record`: stands between a host and a server, whichever transport each of them uses.
import { usageError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { printable } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { moduleErrorIn, type ParsedTarget } from '../../../targets/target.ts';
import { readableLog } from '../../../telemetry/log-format.ts';
import { type Command, StdioTransport } from '../../../transport/stdio.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import type { HttpSettings } from '../../serve/serve-http.ts';
import { OpenRequests } from '../front/open-requests.ts';
import { readHost, type Stay, serveLinkOnStdio, stayUntilOver } from '../front/stdio.ts';
import { listerOf, type Patience } from './lister.ts';
import type { Recorder } from './recorder.ts';

export interface RecordOptions extends Stay {
  recorder: Recorder;
  secrets: Redactor;
  /** The host uses stdio without it. */
  http: HttpSettings | undefined;
  onWire: Tap | undefined;
  warn(message: string): void;
}

type Settings = RecordOptions & Patience;

const LAST_WORDS_MS = 1_000;
/** A host that has asked us to stop kills us after about two seconds. */
const LAST_LISTING_MS = 1_500;

function tapFor(target: ParsedTarget, transport: TransportName, options: Settings): Tap {
  const { recorder, onWire } = options;
  const watcher = recorder.conversation(transport, { lister: listerOf(target, options) });
  return (event) => {
    watcher(event);
    onWire?.(event);
  };
}

/** stdio on both sides: the pipes are joined, so every byte passes as it is, and frames are only read alongside. */
function joinPipes(command: Command, options: Settings): Promise<void> {
  const tap = tapFor(command, 'stdio', options);
  const open = new OpenRequests();
  const link = new StdioTransport(command, tap);
  const { stdin, stdout, stderr } = link.pipes;
  process.stdin.pipe(stdin);
  // A plain pipe would pause for a slow host, and what it left unread would be lost when the server exits.
  stdout.on('data', (chunk: Buffer) => {
    process.stdout.write(chunk);
    if (process.stdout.writableLength <= limits.replyBytes) return;
    stdout.pause();
    process.stdout.once('drain', () => stdout.resume());
  });
  const saidAll = new Promise((resolve) => stdout.on('end', resolve));
  stderr.pipe(process.stderr, { end: false });
  // Only once the frame is on its way.
  link.onFrame = (frame) => queueMicrotask(() => open.received(frame));
  const hungUp = readHost((frame) => {
    tap({ kind: 'sent', frame });
    open.sent(frame);
  });
  const hostIsDone = hungUp
    .then(() => open.answered(options.timeoutMs))
    .then(() => settlesWithin(LAST_WORDS_MS, saidAll));
  return stayUntilOver(link, hostIsDone, options);
}

const showLog = (text: string, secrets: Redactor): void =>
  void process.stderr.write(`${printable(secrets.text(text))}\n`);

/** Over stdio a module's `@auth` would go unchecked, so modules are served on HTTP, which checks it. */
async function serveModules(
  command: Command,
  { open }: HttpSettings,
  secrets: Redactor,
): Promise<{ url: string; link: StdioTransport }> {
  const args = [...(command.args ?? []), '--http', '0', ...(open ? ['--no-auth'] : [])];
  return new Promise((resolve, reject) => {
    let url: string | undefined;
    const link: StdioTransport = new StdioTransport({ ...command, args }, (event) => {
      if (event.kind !== 'stderr') return;
      if (url) return showLog(event.text, secrets);
      url = /Serving .* at (http:\S+)$/.exec(readableLog(event.text))?.[1];
      if (url) resolve({ url, link });
    });
    link.onLost = (error) => {
      const refusal = moduleErrorIn(error) ?? error;
      const ownWay = 'Start mcprig serve --http yourself and record its URL, or let everyone in with --no-auth.';
      reject(refusal.fix.includes('--issuer') ? usageError(refusal.code, refusal.message, ownWay) : refusal);
    };
  });
}

async function recordOnHttp(target: ParsedTarget, http: HttpSettings, options: Settings): Promise<void> {
  const { stopped, secrets } = options;
  const { listenUntil } = await import('../front/listener.ts');
  if ('command' in target && !target.hosted) {
    const { HttpBridge } = await import('../front/http-bridge.ts');
    const start = (): StdioTransport => {
      const tap = tapFor(target, 'stdio', options);
      return new StdioTransport(target, (event) =>
        event.kind === 'stderr' ? showLog(event.text, secrets) : tap(event),
      );
    };
    return listenUntil(stopped, http, new HttpBridge(start), 'Recording');
  }
  const [{ HttpProxy }, { AuthPolicy }] = await Promise.all([
    import('./http-proxy.ts'),
    import('../../serve/auth-policy.ts'),
  ]);
  const checking = new AuthPolicy(http);
  if (!('command' in target))
    return listenUntil(stopped, http, new HttpProxy(target, { ...options, keepsToken: checking.isOn }), 'Recording');
  const { url, link } = await serveModules(target, http, secrets);
  const lost = new Promise<void>((_resolve, reject) => {
    link.onLost = reject;
  });
  // The modules' own server has the same fixed token as we have.
  const proxy = new HttpProxy({ url }, { ...options, keepsToken: checking.isOn && !checking.fixedToken });
  return listenUntil(Promise.race([stopped, lost]), http, proxy, 'Recording').finally(() => link.close());
}

async function relay(target: ParsedTarget, options: Settings): Promise<void> {
  if (options.http) return recordOnHttp(target, options.http, options);
  if ('command' in target) return joinPipes(target, options);
  const { Remote } = await import('./remote.ts');
  return serveLinkOnStdio(
    new Remote(target, { ...options, onTransport: (transport) => tapFor(target, transport, options) }),
    options,
  );
}

export async function record(target: ParsedTarget, options: RecordOptions): Promise<void> {
  const { recorder, stopped } = options;
  const over = new AbortController();
  try {
    await relay(target, { ...options, signal: over.signal });
  } finally {
    const listed = recorder.listed();
    await Promise.race([listed, stopped.then(() => settlesWithin(LAST_LISTING_MS, listed))]);
    over.abort(new Error('The recording was stopped before the server had listed its tools.'));
    await listed;
  }
}
