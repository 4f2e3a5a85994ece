// From a URL to its first answer. Each stage claims the failures of its own kind, and the first to do so is the cause.

import { broken, type Check, pass, skip, type Verdict, verdictOfError, warn } from '../../../checks/check.ts';
import { HttpError, statusOf, TIMED_OUT } from '../../../client/errors.ts';
import { formatDuration } from '../../../common/duration.ts';
import { displayUrl, mediaTypeOf, parseWebUrl } from '../../../common/network.ts';
import { connectTo } from '../../../targets/target.ts';
import { CONNECTION_LOST, isEventStream } from '../../../transport/transport.ts';
import { HANDSHAKE, NEGOTIATION } from '../eras.ts';
import { NEEDS_SIGN_IN, type Remote } from '../examination.ts';
import { borrowedRule } from '../protocol.ts';
import { type Hop, OPENING_FRAME } from '../witness.ts';
import { ask, leavesEventOpen } from './raw.ts';
import type { Step } from './route.ts';

const GUESS_MS = 3_000;

const step = (name: Step, title: string, needs: string[]): Check<Remote> => ({
  id: `network.${name}`,
  title,
  fix: '',
  needs,
  run({ route }) {
    const tookMs = route?.timing[name];
    if (route?.broken?.step !== name)
      return tookMs === undefined ? skip('No TLS is used.') : pass(formatDuration(tookMs));
    const { message, fix } = route.broken.error;
    if (!route.proxy) return broken(message, { fix: fix.replace(/ \w+ is set: check the proxy.*/, '') });
    return broken(`The proxy in ${route.proxy} fails. ${message}`, {
      fix: `Correct ${route.proxy}, or list the server's host in NO_PROXY.`,
    });
  },
});

function intermediaryOf({ headers }: Hop): string | undefined {
  if (headers['cf-ray']) return 'Cloudflare';
  if (headers['x-amz-cf-id']) return 'CloudFront';
  if (headers['x-vercel-id']) return 'Vercel';
  return (headers.server ?? headers.via)?.toString();
}

const redirectsIn = (hops: readonly Hop[]): { hop: Hop; to: URL }[] =>
  hops.flatMap((hop) => {
    const to =
      Math.floor((hop.status ?? 0) / 100) === 3 && parseWebUrl(String(hop.headers.location ?? 'about:'), hop.url);
    return to ? { hop, to } : [];
  });

function redirectVerdict({ witness, failure }: Remote): Verdict {
  const redirects = redirectsIn(witness.hops);
  const last = redirects.at(-1);
  if (!last) return pass();
  const { hop, to } = last;
  const said = `${displayUrl(hop.url)} answers ${hop.status} and points to ${displayUrl(to)}.`;
  if (failure?.code === 'http.redirect-loop') return broken(`${failure.message} ${said}`, { fix: failure.fix });
  if (hop.url.protocol === 'https:' && to.protocol === 'http:')
    return broken(`${said} That leaves TLS.`, {
      fix: `Use https://${to.host}${to.pathname}, and have the server trust its proxy's X-Forwarded-Proto.`,
    });
  if (failure?.code === 'http.other-origin' || statusOf(failure) === hop.status)
    return broken(`${said} Clients do not take a request and its credentials there.`, {
      fix: `If that is the server, use ${displayUrl(to)} as its URL. If it is a sign-in page, the server must answer 401 instead.`,
    });
  const risk =
    (hop.status ?? 0) < 307 ? 'Most clients turn the POST into a GET there.' : 'Some clients do not follow it.';
  return warn(`${said} ${risk}`, { fix: `Use ${displayUrl(to)} as the URL, or serve both spellings.` });
}

async function works(target: Remote['target'], { connection }: Remote): Promise<boolean> {
  const client = await connectTo(target, { timeoutMs: Math.min(GUESS_MS, connection.timeoutMs) }).catch(
    () => undefined,
  );
  await client?.close();
  return client !== undefined;
}

/** Only the usual spellings, and only on the origin that the user named. */
async function otherPathOf(exam: Remote): Promise<URL | undefined> {
  const given = new URL(exam.target.url);
  const base = given.pathname.replace(/(\/(mcp|sse|messages?))?\/?$/, '');
  const urls = [...new Set([`${base}/mcp`, `${base}/mcp/`, `${base}/sse`, base || '/', '/mcp', '/sse'])]
    .filter((pathname) => pathname !== given.pathname)
    .map((pathname) => Object.assign(new URL(given), { pathname }));
  for (const url of urls) if (await works({ ...exam.target, url, transport: undefined }, exam)) return url;
  return undefined;
}

async function transportVerdict(exam: Remote): Promise<Verdict> {
  const { target, failure, survey, witness } = exam;
  if (survey?.visits[0]?.transport === 'sse') {
    const host = target.entry?.host;
    const isStrict = host?.lacksSse || (host?.urlNeedsType && target.transport === 'http');
    const fix = 'Serve Streamable HTTP, which replaces it.';
    if (!host || !isStrict)
      return warn('It speaks only HTTP+SSE, which is deprecated and which some hosts lack.', { fix });
    return broken(`${host.title} will speak Streamable HTTP to it, but it speaks only HTTP+SSE.`, {
      fix: host.types ? `Make the entry's type "sse". Better: ${fix}` : fix,
    });
  }
  if (!failure || failure.blame === 'sign-in') return pass();
  if (target.transport === 'sse' && (await works({ ...target, transport: 'http' }, exam)))
    return broken('The entry says HTTP+SSE, but this is a Streamable HTTP endpoint.', {
      fix: 'Make its type "http".',
      evidence: [{ label: 'as HTTP+SSE', text: failure.message }],
    });
  const posted = witness.hops.findLast(({ transport, method }) => transport === 'sse' && method === 'POST');
  if (posted?.status !== 404) return pass();
  return broken(`Its event stream names ${displayUrl(posted.url)} for messages, which answers 404.`, {
    fix: "Put the proxy's path prefix into the endpoint event, or serve Streamable HTTP.",
  });
}

async function endpointVerdict(exam: Remote): Promise<Verdict> {
  const { failure, witness, route, target } = exam;
  const status = statusOf(failure);
  const hop = witness.hops.findLast((each) => each.status === status);
  if (!failure || failure.blame === 'sign-in') return pass();
  if (failure.code === 'http.unreachable') return verdictOfError(failure);
  if (!(failure instanceof HttpError || (status && status >= 404)) || !hop || !status) return pass();
  const because = (fix: string, more = '') => broken(`${failure.message}${more}`, { fix });
  const sender = intermediaryOf(hop);
  if (status === 421 || (status === 403 && /\bhost\b/i.test(failure.message)))
    return because(
      `Add ${new URL(target.url).host} to the server's allowed hosts. For mcprig serve, that is --allow-host.`,
    );
  if (status === 406)
    return because(
      'The server must take "Accept: application/json, text/event-stream". Check that no proxy rewrites it.',
    );
  if (route?.proxy && [403, 407, 502, 503, 504].includes(status))
    return because(
      `This may be the proxy in ${route.proxy}. Check it and its credentials, or list the host in NO_PROXY.`,
    );
  const other = [200, 400, 404, 405].includes(status) ? await otherPathOf(exam) : undefined;
  if (other) return because(`Use ${displayUrl(other)}`, ` An MCP server does answer at ${other.pathname}.`);
  if (status >= 502 && status <= 504)
    return because(
      `${sender ?? 'A gateway'} cannot reach the server behind it. Check that it runs, and on which port.`,
    );
  if (mediaTypeOf(hop.headers['content-type']) === 'text/html' && status !== 404 && status < 500)
    return because(
      `A web page${sender ? ` from ${sender}` : ''} answered. Check the path, and exempt it and /.well-known/ from any bot filter or sign-in page.`,
    );
  if (status === 500 && witness.hops.some((each) => (each.status ?? 500) < 500))
    return because(
      "It answered our first request and then failed. Make a new transport for each request or session, and see the server's log.",
    );
  return because(failure.fix);
}

async function handshakeVerdict({ failure, witness, target, patienceMs }: Remote): Promise<Verdict> {
  if (!failure) return pass();
  if (failure.blame === 'sign-in') return NEEDS_SIGN_IN;
  const streamed = witness.hops.some(({ headers }) => isEventStream(headers));
  if (failure.code === CONNECTION_LOST && !streamed && witness.hops.every(({ status }) => !status))
    return broken(failure.message, {
      fix: 'It hangs up without a word of HTTP. Check the port, and whether it wants https://.',
    });
  if (failure.code !== TIMED_OUT) return verdictOfError(failure);
  const answer = streamed ? await ask(target, { body: OPENING_FRAME, timeoutMs: patienceMs }) : undefined;
  if (answer && leavesEventOpen(answer))
    return broken('The answer is sent, but no blank line ends its event, so clients go on waiting.', {
      fix: borrowedRule('http.event-terminated').fix,
      evidence: [{ label: 'received', text: answer.text }],
    });
  return broken(
    `${failure.message} ${streamed ? 'It opened a stream, and no answer came on it.' : 'It took the connection, and sent no answer.'}`,
    {
      fix: "Turn off buffering in any proxy, and check that the server's handler gets the request's body and ends its response.",
    },
  );
}

export const NETWORK_STAGES: Check<Remote>[] = [
  step('dns', 'The name resolves', []),
  step('tcp', 'The port takes connections', ['network.dns']),
  step('tls', 'The certificate is trusted', ['network.tcp']),
  { id: 'http.redirect', title: 'The URL is the final one', fix: '', needs: ['network.tls'], run: redirectVerdict },
  {
    id: 'http.transport',
    title: 'The transport is the one that clients expect',
    fix: '',
    needs: ['http.redirect'],
    run: transportVerdict,
  },
  {
    id: 'http.endpoint',
    title: 'An MCP server answers at the URL',
    fix: '',
    needs: ['http.transport'],
    run: endpointVerdict,
  },
  { ...NEGOTIATION, needs: ['http.endpoint'] },
  { ...HANDSHAKE, needs: [NEGOTIATION.id], run: handshakeVerdict },
];
