// Runs DNS, TCP and TLS separately, so that each has its own timing and its own failure.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { ToolkitError } from '../../../common/errors.ts';
import { parseUrl } from '../../../common/network.ts';
import { networkError } from '../../../transport/http-client.ts';

export type Step = 'dns' | 'tcp' | 'tls';

export interface Route {
  /** The environment variable that names the proxy in use. The steps then connect to the proxy. */
  proxy?: string | undefined;
  timing: Partial<Record<Step, number>>;
  broken?: { step: Step; error: ToolkitError };
  certificate?: string;
}

function proxyFor({ protocol, hostname, port }: URL): { variable: string; url: URL } | undefined {
  const { env } = process;
  const exempt = (env.no_proxy ?? env.NO_PROXY ?? '').toLowerCase().split(/[,\s]+/);
  const isExempt = exempt.some((entry) => {
    const [, name = '', only] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
    const isPort = !only || only === (port || (protocol === 'https:' ? '443' : '80'));
    return entry === '*' || (name !== '' && isPort && `.${hostname}`.endsWith(`.${name}`));
  });
  const variable = [...(protocol === 'https:' ? ['https_proxy', 'HTTPS_PROXY'] : []), 'http_proxy', 'HTTP_PROXY'].find(
    (name) => env[name],
  );
  const value = (variable && env[variable]) ?? '';
  const url = parseUrl(value.includes('://') ? value : `http://${value}`);
  return variable && url && !isExempt ? { variable, url } : undefined;
}

export async function traceRoute(endpoint: URL, timeoutMs: number): Promise<Route> {
  const proxy = proxyFor(endpoint);
  const url = proxy?.url ?? endpoint;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const isSecure = url.protocol === 'https:';
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  const route: Route = { proxy: proxy?.variable, timing: {} };
  let step: Step = 'dns';
  let socket: Socket | undefined;
  const timed = async (next: Step, work: Promise<unknown>): Promise<void> => {
    const began = performance.now();
    step = next;
    await work;
    route.timing[next] = performance.now() - began;
  };
  try {
    await timed('dns', lookup(host));
    socket = connect({ host, port: Number(url.port) || (isSecure ? 443 : url.protocol === 'http:' ? 80 : 1080) }).on(
      'error',
      () => {},
    );
    await timed('tcp', once(socket, 'connect', { signal }));
    if (isSecure) {
      const secure = connectTls({ socket, host, servername: isIP(host) ? undefined : host }).on('error', () => {});
      await timed('tls', once(secure, 'secureConnect', { signal }));
      route.certificate = `${secure.getProtocol()}, valid until ${secure.getPeerCertificate().valid_to}`;
    }
  } catch (thrown) {
    const silence = new ToolkitError({
      code: 'http.unreachable',
      blame: 'unreachable',
      message: `${url.host} did not answer.`,
      fix: 'Check the port, and any firewall or VPN on the way. If this network needs a proxy, set HTTPS_PROXY.',
    });
    route.broken = { step, error: signal.aborted ? silence : networkError(url, thrown) };
  } finally {
    socket?.destroy();
  }
  return route;
}
