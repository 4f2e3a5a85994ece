// What the specification leaves open about HTTP, and some clients trip over all the same.

import { pass, skip, untested, type Verdict, warn } from '../../../checks/check.ts';
import { formatDuration } from '../../../common/duration.ts';
import { stringify } from '../../../common/json.ts';
import { HEADER, type Headers } from '../../../protocol/headers.ts';
import { isEventStream } from '../../../transport/transport.ts';
import type { Remote } from '../examination.ts';
import type { OwnCheck, Probe } from '../probe.ts';
import { ask } from './raw.ts';

/** Where the official Inspector runs. */
const PAGE = 'http://localhost:6274';
/** Servers that send keep-alives do so every 15 to 30 s. */
const KEEP_ALIVE_MS = 35_000;

const withHeaders = (probe: Probe, headers: Record<string, string>) => probe.ask(probe.harmless, {}, { headers });

async function acceptVerdict(probe: Probe): Promise<Verdict> {
  const refused: string[] = [];
  for (const accept of ['*/*', 'application/*, text/*', 'application/json', 'text/event-stream'])
    if ((await withHeaders(probe, { accept })).status === 406) refused.push(accept);
  // The specification has clients name both types, but a wildcard does take both.
  if (refused.some((accept) => accept.includes('*')))
    return warn(`It answers 406 to Accept: ${refused.join('; ')}. Some clients send those.`);
  return pass(refused.length > 0 ? `It refuses only ${refused.join(' and ')} alone.` : '');
}

const allowsPage = (headers: Headers = {}): boolean =>
  ['*', PAGE].includes(String(headers['access-control-allow-origin']));

const lists = (header: Headers[string], name: string): boolean =>
  String(header)
    .toLowerCase()
    .split(/\s*,\s*/)
    .some((each) => each === name || (each === '*' && name !== 'authorization'));

async function corsVerdict({ target, patienceMs, witness }: Remote, probe: Probe): Promise<Verdict> {
  const served = witness.hops.filter(({ method, status }) => method === 'POST' && status === 200);
  const used = [...new Set(served.flatMap(({ sentHeaders }) => Object.keys(sentHeaders)))].filter((name) =>
    /^(mcp-|authorization$|content-type$)/.test(name),
  );
  const headers = {
    origin: PAGE,
    'access-control-request-method': 'POST',
    'access-control-request-headers': used.join(','),
  };
  // A browser sends no credentials with a preflight.
  const preflight = await ask({ url: target.url }, { method: 'OPTIONS', headers, timeoutMs: patienceMs });
  const real = await withHeaders(probe, { origin: PAGE });
  if (!allowsPage(preflight?.headers) && !allowsPage(real.headers))
    return skip(`It does not let a page at ${PAGE} call it.`);
  if (!preflight || !allowsPage(preflight.headers) || preflight.status >= 300)
    return warn(`The preflight gets ${preflight ? `HTTP ${preflight.status}` : 'no answer'}, and no leave to go on.`);
  const barred = used.filter((name) => !lists(preflight.headers['access-control-allow-headers'], name));
  if (barred.length > 0) return warn(`The preflight does not allow ${barred.join(', ')}.`);
  if (!allowsPage(real.headers)) return warn('The preflight allows the page, and the real response does not.');
  const isHidden =
    used.includes(HEADER.session) && !lists(real.headers['access-control-expose-headers'], HEADER.session);
  return isHidden ? warn('A page cannot read Mcp-Session-Id.') : pass();
}

async function soakVerdict({ target, soakMs }: Remote, probe: Probe): Promise<Verdict> {
  if (!soakMs) return untested('It takes time.', 'Add --soak 40s to hold a stream open.');
  // A session has room for one such stream.
  const peer = await probe.reopen();
  const method = 'subscriptions/listen';
  const headers = Object.fromEntries(
    Object.entries(peer.headersFor(method)).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  const request = probe.isModern
    ? { body: stringify(peer.message(method, { notifications: { toolsListChanged: true } })) }
    : { method: 'GET' as const };
  const began = performance.now();
  const stream = await ask(target, { ...request, headers, timeoutMs: soakMs, holds: true });
  if (stream?.status !== 200 || !isEventStream(stream.headers)) return skip('The server offers no standing stream.');
  if (stream.ended) return warn(`The stream was closed after ${formatDuration(performance.now() - began)}.`);
  if (/^:|"ping"/m.test(stream.text) || soakMs < KEEP_ALIVE_MS)
    return pass(`It stayed open for ${formatDuration(soakMs)}.`);
  return warn(
    `It sent no keep-alive in ${formatDuration(soakMs)}. Proxies cut a silent stream, and Node does after 5 minutes.`,
  );
}

const streamable = (run: (probe: Probe) => Promise<Verdict>) => (probe: Probe) =>
  probe.isHttp ? run(probe) : skip('Applies only to Streamable HTTP.');

export const behaviourChecks = (exam: Remote): OwnCheck[] => [
  {
    id: 'http.accept-variants',
    title: 'A wildcard in Accept is understood',
    level: 'SHOULD',
    fix: 'Read */* as taking both JSON and event streams.',
    run: streamable(acceptVerdict),
  },
  {
    id: 'http.cors',
    title: 'A page that is let in can finish a conversation',
    level: 'SHOULD',
    fix: 'Answer OPTIONS before any sign-in, allow every header that MCP uses, and expose Mcp-Session-Id on the real response.',
    run: streamable((probe) => corsVerdict(exam, probe)),
  },
  {
    id: 'http.idle-stream',
    title: 'A quiet stream stays open',
    level: 'SHOULD',
    fix: "Send a comment line every 15 s, and raise the proxy's idle timeout.",
    run: streamable((probe) => soakVerdict(exam, probe)),
  },
];
