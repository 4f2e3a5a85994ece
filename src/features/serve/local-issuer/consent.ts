// The local issuer's one page. There are no accounts: whoever is at the browser picks a name and the scopes to grant.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type Provider from 'oidc-provider';
import { OFFLINE_ACCESS, scopesIn } from '../../../auth/scopes.ts';
import { type Markup, markup } from '../../../checks/report/markup.ts';
import { readBody } from '../../../transport/http-body.ts';
import { NodeRequest } from '../../../transport/node-http.ts';

const FORM_BYTES = 64 * 1024;

export const page = (title: string, html: Markup): string =>
  markup`<!doctype html><html lang="en"><meta charset="utf-8"><title>${title}</title>
<body style="font: 1rem/1.5 system-ui; max-width: 32rem; margin: 4rem auto"><h1>${title}</h1>${html}</body></html>`
    .source;

function form(client: string, redirect: string, name: string, scopes: string[]): string {
  const boxes = scopes.map(
    (scope) => markup`<p><label><input type="checkbox" name="scope" value="${scope}" checked> ${scope}</label></p>`,
  );
  return page(
    'Sign in',
    markup`<p><b>${client}</b> asks for access, and will be answered at ${redirect}.
This issuer is for development, so any name will do.</p>
<form method="post"><p><label>Name <input name="name" value="${name}" required autofocus></label></p>
${boxes}<button>Allow</button> <button name="deny" value="yes" formnovalidate>Deny</button></form>`,
  );
}

export async function askConsent(
  provider: Provider,
  resource: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { params, session } = await provider.interactionDetails(request, response);
  const clientId = String(params.client_id);
  const requested = scopesIn(String(params.scope));
  const isOpenId = (scope: string): boolean => scope === 'openid' || scope === OFFLINE_ACCESS;
  const choices = requested.filter((scope) => !isOpenId(scope));
  if (request.method !== 'POST') {
    const client = (await provider.Client.find(clientId))?.clientName ?? clientId;
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'x-frame-options': 'DENY' });
    response.end(form(client, String(params.redirect_uri), session?.accountId ?? 'developer', choices));
    return;
  }

  const body = await new Promise<Buffer | undefined>((done) => readBody(new NodeRequest(request), FORM_BYTES, done));
  const fields = new URLSearchParams(body?.toString());
  const accountId = fields.get('name')?.trim();
  if (!accountId || fields.has('deny')) {
    await provider.interactionFinished(request, response, { error: 'access_denied' });
    return;
  }
  const grant = new provider.Grant({ accountId, clientId });
  for (const scope of requested) {
    if (isOpenId(scope)) grant.addOIDCScope(scope);
    else if (fields.getAll('scope').includes(scope)) grant.addResourceScope(resource, scope);
    else grant.rejectResourceScope(resource, scope);
  }
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}
