// Sets up the checking of callers. Only a protected server loads this.

import { ToolkitError, usageError } from '../../common/errors.ts';
import { isLoopback } from '../../common/network.ts';
import type { Server } from '../../server/server.ts';
import { TOKEN_VARIABLE } from './auth-policy.ts';
import { Bearers, type Verify } from './bearers.ts';
import { TokenGate } from './gate.ts';
import type { HttpSettings } from './serve-http.ts';

export interface Protection {
  /** Starts checking. The URL is known only once the server listens, since it may have asked for any free port. */
  guard(url: URL): TokenGate;
}

/** As the specification writes a resource: with no query, no fragment and no slash after a bare origin. */
const resourceAt = ({ origin, pathname }: URL): string => (pathname === '/' ? origin : origin + pathname);

/** Its library calls every Node but an LTS from 22 on unsupported. We support and test it from 20, so that line is dropped. */
async function loadLocalIssuer(): Promise<typeof import('./local-issuer/start.ts')> {
  const { warn } = console;
  console.warn = (...words) => /oidc-provider WARNING: Unsupported runtime/.test(String(words[0])) || warn(...words);
  try {
    return await import('./local-issuer/start.ts');
  } finally {
    console.warn = warn;
  }
}

export async function protect(server: Server, settings: HttpSettings, fixedToken?: string): Promise<Protection> {
  let resource = '';
  const issuers = settings.localIssuer
    ? [await (await loadLocalIssuer()).startLocalIssuer(server, settings, () => resource)]
    : settings.issuers;
  const verifierFor = issuers.length > 0 ? await discoverKeys(issuers) : undefined;
  return {
    guard(url) {
      resource = resourceAt(url);
      // Clients that pass a bare origin through a URL parser add the slash.
      const verify = verifierFor?.([resource, new URL(resource).href, ...settings.audiences]);
      const gate = new TokenGate(server, new Bearers(verify, fixedToken), resource, issuers);
      server.access = gate.access;
      for (const issuer of issuers) server.log.note(`Taking tokens for ${resource} from ${issuer}`);
      if (fixedToken) server.log.note(`Taking the token in ${TOKEN_VARIABLE}.`);
      if (issuers.length > 0 && url.protocol === 'http:' && !isLoopback(url.hostname))
        server.log.warn('Clients sign in only over HTTPS. Put a TLS proxy in front, and name it with --public-url.');
      return gate;
    },
  };
}

async function discoverKeys(issuers: readonly string[]): Promise<(audiences: string[]) => Verify> {
  const [{ IssuerKeys }, { verifyToken }, { Web }] = await Promise.all([
    import('../../auth/resource-server/issuer-keys.ts'),
    import('../../auth/resource-server/verify.ts'),
    import('../../auth/web.ts'),
  ]);
  const web = new Web();
  const keys = await Promise.all(issuers.map((issuer) => IssuerKeys.discover(web, issuer))).catch((error) => {
    // Here nobody is signing in: the flag is wrong.
    throw error instanceof ToolkitError && error.blame === 'sign-in'
      ? usageError(error.code, error.message, error.fix)
      : error;
  });
  return (audiences) => (token) => verifyToken(token, keys, audiences);
}
