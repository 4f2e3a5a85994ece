// Restricts the addresses that a server's OAuth metadata, or a webhook subscription, can make us request.
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { BlockList, isIP } from 'node:net';
import { displayUrl, isLoopback, isSecureUrl } from '../common/network.ts';
import { signInError } from './errors.ts';

type Resolver = (hostname: string) => Promise<LookupAddress[]>;

export interface SsrfGuardOptions {
  /** Origins that the user named, which are allowed at any address. */
  trusted?: readonly string[] | undefined;
  resolve?: Resolver | undefined;
}

/** From least to most private. No server may refer us to link-local or other special addresses. */
const ZONE = { public: 0, private: 1, loopback: 2, special: 3 };

function ranges(...subnets: string[]): BlockList {
  const list = new BlockList();
  for (const subnet of subnets) {
    const [address = '', bits] = subnet.split('/');
    if (isIP(address) === 6) list.addSubnet(address, Number(bits), 'ipv6');
    else {
      list.addSubnet(address, Number(bits));
      // The same addresses behind NAT64. BlockList itself sees through ::ffff:a.b.c.d.
      list.addSubnet(`64:ff9b::${address}`, 96 + Number(bits), 'ipv6');
    }
  }
  return list;
}

const RANGES: [zone: number, list: BlockList][] = [
  [ZONE.loopback, ranges('127.0.0.0/8', '::1/128')],
  [ZONE.special, ranges('0.0.0.0/8', '169.254.0.0/16', '192.0.0.0/24', '224.0.0.0/3')],
  [ZONE.special, ranges('::/96', '64:ff9b:1::/48', '2002::/16', 'fe80::/10', 'ff00::/8')],
  [ZONE.private, ranges('10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7', 'fec0::/10')],
];

const isIn = (list: BlockList, address: string): boolean => list.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');

const zoneOf = ({ address }: Pick<LookupAddress, 'address'>): number =>
  RANGES.find(([, list]) => isIn(list, address))?.[0] ?? ZONE.public;

/** The rest of IANA's special-purpose ranges. Sign-in allows them, since some proxies stand in for public hosts there. */
const UNROUTED = [
  ranges('192.0.2.0/24', '192.88.99.0/24', '198.18.0.0/15', '198.51.100.0/24', '203.0.113.0/24'),
  ranges('100::/63', '2001::/23', '2001:db8::/32', '3fff::/20', '5f00::/16'),
];

export const isGloballyRoutable = (address: string): boolean =>
  zoneOf({ address }) === ZONE.public && !UNROUTED.some((list) => isIn(list, address));

/** Whether a URL's host is private by its form alone. No name is resolved. */
export function isInternalHost(hostname: string): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  if (isIP(address)) return zoneOf({ address }) !== ZONE.public;
  return !hostname.includes('.') || /\.(localhost|local|internal|test|home\.arpa)$/.test(hostname);
}

/**
 * A server may refer us only to addresses that are no more private than its own: a public one to no private address, a
 * private one not to loopback.
 */
export class SsrfGuard {
  readonly #server: URL;
  readonly #trusted: readonly string[];
  readonly #resolve: Resolver;
  /** Each name is resolved once, so that we connect to the address that was checked. */
  readonly #addresses = new Map<string, LookupAddress[]>();
  #zone: number;

  constructor(server: URL, { trusted = [], resolve = (name) => lookup(name, { all: true }) }: SsrfGuardOptions = {}) {
    this.#server = server;
    this.#trusted = [server.origin, ...trusted];
    this.#resolve = resolve;
    this.#zone = isLoopback(server.hostname) ? ZONE.loopback : ZONE.public;
  }

  /** Throws unless `url` may be requested or opened. It sends nothing there. */
  async check(url: URL): Promise<void> {
    if (!isSecureUrl(url))
      throw signInError(
        'insecure',
        `Signing in would use ${url.protocol === 'http:' ? displayUrl(url) : `a ${url.protocol} URL`}, which is not HTTPS.`,
        'OAuth needs HTTPS for the server and its issuer, except on loopback.',
      );
    if (this.#trusted.includes(url.origin) && url.origin !== this.#server.origin) return;
    const zones = (await this.#addressesOf(url.hostname)).map(zoneOf);
    if (isLoopback(url.hostname)) zones.push(ZONE.loopback);
    if (url.origin === this.#server.origin || zones.every((zone) => zone <= this.#zone)) return;
    throw signInError(
      'private-address',
      `${displayUrl(this.#server)} refers to ${displayUrl(url)}, which is a local or private address.`,
      'If that is your own issuer, name it with --issuer.',
    );
  }

  /**
   * DNS can be made to return anything, so a server counts as private only once it has answered at that address over
   * TLS.
   */
  recordResponse({ origin, hostname }: URL): void {
    const addresses = origin === this.#server.origin ? (this.#addresses.get(hostname) ?? []) : [];
    if (addresses.length > 0 && addresses.every((address) => zoneOf(address) !== ZONE.public))
      this.#zone = Math.max(this.#zone, ZONE.private);
  }

  /** The addresses that were checked. An empty list means that the name did not resolve, though a proxy may resolve it. */
  pinned(hostname: string): LookupAddress[] | undefined {
    return this.#addresses.get(hostname);
  }

  async #addressesOf(hostname: string): Promise<LookupAddress[]> {
    const address = hostname.replace(/^\[|\]$/g, '');
    const family = isIP(address);
    const found = family
      ? [{ address, family }]
      : (this.#addresses.get(hostname) ?? (await this.#resolve(hostname).catch(() => [])));
    if (!this.#addresses.has(hostname)) this.#addresses.set(hostname, found);
    return this.#addresses.get(hostname) ?? found;
  }
}
