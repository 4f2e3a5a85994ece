// The chain from a server's refusal to its issuer. It only reads: nothing is registered, and no token is shown.
import type { Challenge } from '../../auth/challenge.ts';
import { CredentialFile } from '../../auth/client/credentials.ts';
import {
  checkResource,
  chooseIssuer,
  findResourceMetadata,
  type ResourceMetadata,
  relationOf,
  webFor,
} from '../../auth/client/discovery.ts';
import { waysToRegister } from '../../auth/client/registration.ts';
import {
  endpointOf,
  fetchIssuerMetadata,
  findIssuerMetadata,
  type IssuerMetadata,
} from '../../auth/issuer-metadata.ts';
import type { Web } from '../../auth/web.ts';
import {
  broken,
  type Check,
  Decided,
  pass,
  runChecks,
  skip,
  untested,
  type Verdict,
  warn,
} from '../../checks/check.ts';
import type { CheckResult, Section } from '../../checks/report/report.ts';
import { displayUrl } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import { bareChallengeOf } from '../../contract/issuer.ts';
import { MODERN } from '../../protocol/revisions.ts';
import type { Remote } from './examination.ts';
import { describeSignIn } from './stored-sign-in.ts';
import { asFinding } from './witness.ts';

const PAGE = `https://modelcontextprotocol.io/specification/${MODERN}/basic/authorization`;

interface Chain {
  exam: Remote;
  url: URL;
  web: Web;
  challenge: Challenge | undefined;
  resource?: ResourceMetadata | undefined;
  issuer?: IssuerMetadata | undefined;
}

const WAYS = {
  'metadata-document': 'a client metadata document',
  dynamic: 'dynamic registration (deprecated)',
  'pre-registered': 'by hand',
};

const sentCredentials = ({ witness }: Remote): boolean =>
  witness.hops.some(({ sentHeaders }) => sentHeaders.authorization);

function issuerOf({ issuer }: Chain): IssuerMetadata {
  if (!issuer) throw new Decided(skip('The server names no issuer.'));
  return issuer;
}

async function resourceMetadataVerdict(chain: Chain): Promise<Verdict> {
  const { web, url, challenge, exam } = chain;
  try {
    chain.resource = await findResourceMetadata(web, url, challenge);
    if (!chain.resource) chain.issuer = await findIssuerMetadata(web, url.origin, [url.origin, `${url.origin}/`]);
  } catch (error) {
    // A server that takes a fixed key, and names no document, owes us none.
    if (!exam.survey || challenge?.resourceMetadata) throw error;
  }
  if (chain.resource) return pass();
  if (chain.issuer)
    return warn(
      'It has no resource metadata, and is its own issuer as in 2025-03-26. Not every client falls back to that.',
    );
  if (exam.survey) return skip('It takes the credentials that were given, and offers no sign-in.');
  if (sentCredentials(exam)) return skip('It offers no sign-in.');
  return broken('It wants credentials, and says nowhere how to get them.', {
    fix: `If it takes a fixed token, send that with -H. For OAuth, it must serve /.well-known/oauth-protected-resource.`,
  });
}

const CHAIN: Check<Chain>[] = [
  {
    id: 'auth.challenge',
    title: 'A refusal says how to sign in',
    fix: 'Send WWW-Authenticate: Bearer resource_metadata="…" with each 401.',
    run({ challenge, exam }) {
      if (
        exam.witness.hops.some(
          ({ headers }) => headers['x-amzn-remapped-www-authenticate'] && !headers['www-authenticate'],
        )
      )
        return warn(
          'AWS API Gateway has renamed the challenge to x-amzn-remapped-www-authenticate, which clients do not read.',
          {
            fix: 'Restore the header in a gateway response, or in CloudFront.',
          },
        );
      return challenge?.schemes.length
        ? pass(challenge.schemes.join(', '))
        : skip('The 401 has no challenge, so the usual places are tried.');
    },
  },
  {
    id: 'auth.resource-metadata',
    title: 'The resource metadata is found',
    fix: 'Serve /.well-known/oauth-protected-resource, and name it in the challenge.',
    run: resourceMetadataVerdict,
  },
  {
    id: 'auth.resource',
    title: 'The metadata is about this endpoint',
    fix: 'Publish the very URL that clients use.',
    needs: ['auth.resource-metadata'],
    run({ resource, url }) {
      if (!resource) return skip('There is no resource metadata.');
      checkResource(resource, url);
      const relation = relationOf(resource.resource, url);
      if (relation !== 'slash')
        return pass(relation === 'parent' ? `${quote(resource.resource)} is a parent of it.` : '');
      return warn(
        `${quote(resource.resource)} and ${displayUrl(url)} differ in the final slash, over which some clients refuse to sign in.`,
      );
    },
  },
  {
    id: 'auth.issuer',
    title: "The issuer's metadata is found, and names that issuer",
    fix: '',
    needs: ['auth.resource'],
    async run(chain) {
      if (chain.resource)
        chain.issuer = await fetchIssuerMetadata(chain.web, chooseIssuer(chain.resource.authorization_servers));
      endpointOf(issuerOf(chain), 'token_endpoint');
      return pass(issuerOf(chain).issuer);
    },
  },
  {
    id: 'auth.pkce',
    title: 'The issuer offers PKCE with S256',
    fix: 'List S256 in code_challenge_methods_supported: without it, clients must refuse to sign in.',
    needs: ['auth.issuer'],
    run(chain) {
      const { authorization_endpoint, code_challenge_methods_supported: methods } = issuerOf(chain);
      if (!authorization_endpoint) return skip('The issuer signs in no people.');
      return methods?.includes('S256')
        ? pass()
        : (chain.exam.survey ? warn : broken)('Its metadata does not list S256.');
    },
  },
  {
    id: 'auth.registration',
    title: 'A new client can make itself known',
    fix: "Register each client with the issuer by hand, and put its id in the host's entry. For mcprig, that is --client-id.",
    needs: ['auth.issuer'],
    run: (chain) =>
      waysToRegister(issuerOf(chain)).length > 0
        ? pass()
        : warn('The issuer takes neither client metadata documents nor dynamic registration.'),
  },
  {
    id: 'auth.refresh',
    title: 'A sign-in can be renewed',
    fix: 'Have the issuer offer the refresh_token grant, and give refresh tokens to this client, if need be under offline_access.',
    needs: ['auth.issuer'],
    run(chain) {
      const { grant_types_supported: grants, authorization_endpoint } = issuerOf(chain);
      const [stored] = new CredentialFile(chain.url).read();
      if (!authorization_endpoint) return skip('The issuer signs in no people.');
      if (stored?.tokens.refresh) return pass();
      if (grants?.includes('refresh_token') === false)
        return warn('The issuer lists no refresh_token grant, so users must sign in each time a token expires.');
      return stored?.client.redirectUri && stored.tokens.expiresAt
        ? warn('The stored sign-in has no refresh token.')
        : pass();
    },
  },
  {
    id: 'auth.signed-in',
    title: 'The server lets us in',
    fix: '',
    needs: ['auth.pkce'],
    run({ exam }) {
      const { failure, target } = exam;
      if (!failure) return pass();
      if (failure.blame !== 'sign-in')
        return untested('The server was not reached.', 'Fix what the Adapter section names first.');
      if (!sentCredentials(exam))
        return warn('The server is protected and there is no sign-in, so nothing behind it was examined.', {
          fix: failure.fix,
        });
      const isWritten = Object.keys(target.headers ?? {}).some((name) => name.toLowerCase() === 'authorization');
      const fix = isWritten
        ? 'Check that the token is whole, has not expired and is meant for this server.'
        : failure.fix;
      return broken(`The server refuses our credentials. ${failure.message}`, { fix });
    },
  },
];

export interface AuthFindings extends Pick<Section, 'facts' | 'data'> {
  checks: CheckResult[];
}

export async function examineAuth(exam: Remote): Promise<AuthFindings> {
  const url = new URL(exam.target.url);
  const wasRefused = exam.failure?.blame === 'sign-in';
  const known = (access: string): AuthFindings => ({
    facts: { access },
    data: { access: access.split(/[,:]/)[0] },
    checks: [],
  });
  if (!exam.survey && !wasRefused) return known('unknown, since the server was not reached');
  const challenge = await bareChallengeOf(exam.target).catch((error) => void asFinding(error));
  if (!challenge && !wasRefused) return known('open: it lists without credentials');

  const chain: Chain = { exam, url, challenge, web: webFor(url, exam.issuer) };
  const checks = await runChecks(
    CHAIN.map((check) => ({ ...check, spec: PAGE })),
    chain,
  );
  const { resource, issuer } = chain;
  const ways = issuer && [...waysToRegister(issuer), 'pre-registered' as const];
  const scopes = challenge?.scopes.length ? challenge.scopes : resource?.scopes_supported;
  const facts = {
    access: 'protected',
    resource: resource?.resource,
    issuer: issuer?.issuer,
    scopes: scopes?.join(' '),
    register: ways?.map((way) => WAYS[way]).join(', '),
    'sign-in': describeSignIn(url),
  };
  return {
    facts: Object.fromEntries(Object.entries(facts).flatMap(([label, text]) => (text ? [[label, text]] : []))),
    data: { access: 'protected', resource: resource?.resource, issuer: issuer?.issuer, scopes, waysToRegister: ways },
    checks,
  };
}
