// Raw hosts of both eras on HTTP, with one interface.
import { targetWords } from '../client/servers.js';
import { startCli, until } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import {
  initializeRequest,
  legacyRequest,
  modernHeaders,
  modernRequest,
  notification,
  open,
  textOf,
} from '../support/wire.js';

export const rawServer = (...args) => [repoPath('test/proxy/fixtures/raw-server.js'), ...args];

/** `mcprig proxy` on a free loopback port, with its `url`. */
export async function proxyHttp(target, flags = [], options = {}) {
  const running = startCli(['proxy', '--http', '0', ...flags, ...targetWords(target)], options);
  [, running.url] = await running.logged(/ at (http:\S+)/);
  return running;
}

export const said = (reply) => JSON.parse(textOf(reply.result));
export const accepted = (word) => ({ action: 'accept', content: { word } });

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

class RawHost {
  responses = [];

  constructor(url, { capabilities = {}, headers = {}, logLevel, name } = {}) {
    Object.assign(this, { url, capabilities, headers, logLevel, name });
  }

  /** The params of everything of this method that the host has got, on any stream. */
  got(method) {
    const messages = this.responses.flatMap((response) => response.messages());
    return messages.filter((message) => message.method === method).map(({ id, params }) => ({ id, ...params }));
  }

  next = (method, index = 0) => until(() => this.got(method)[index]);

  async open(options) {
    const response = await open(this.url, { ...options, headers: { ...this.headers, ...options.headers } });
    this.responses.push(response);
    return response;
  }

  request = async (method, params) => (await (await this.start(method, params)).ended).body;
  call = (name, args = {}, more = {}) => this.request('tools/call', { name, arguments: args, ...more });
  seen = async () => said(await this.call('seen'));
}

class LegacyHost extends RawHost {
  async connect(revision = '2025-11-25') {
    const greeting = await this.post(initializeRequest(revision, this.capabilities));
    this.description = greeting.body.result;
    this.headers = { ...this.headers, 'mcp-session-id': greeting.headers['mcp-session-id'] };
    await this.post(notification('notifications/initialized'));
    if (this.logLevel) await this.request('logging/setLevel', { level: this.logLevel });
    return this;
  }

  post = async (body) => (await this.open({ body })).ended;

  async start(method, params) {
    const body = legacyRequest(method, params);
    const response = await this.open({ body });
    response.cancel = () => this.post(notification('notifications/cancelled', { requestId: body.id }));
    return response;
  }

  /** Calls a tool that asks once. Resolves with the question, and a function that answers it and gives the reply. */
  async ask(name, args) {
    const response = await this.start('tools/call', { name, arguments: args });
    const { id, params } = await until(() => response.messages()[0]);
    const answer = (result) => this.post({ jsonrpc: '2.0', id, result }).then(async () => (await response.ended).body);
    return { id, question: params, answer };
  }

  async listen(uris = []) {
    await this.open({ method: 'GET' });
    for (const uri of uris) await this.request('resources/subscribe', { uri });
    return () => Promise.all(uris.map((uri) => this.request('resources/unsubscribe', { uri })));
  }
}

class ModernHost extends RawHost {
  async connect() {
    this.description = (await this.request('server/discover')).result;
    return this;
  }

  async start(method, params = {}) {
    const _meta = { ...params._meta, 'io.modelcontextprotocol/logLevel': this.logLevel };
    const body = modernRequest(method, { ...params, _meta }, this.capabilities);
    if (this.name) body.params._meta['io.modelcontextprotocol/clientInfo'] = { name: this.name, version: '1' };
    const response = await this.open({ body, headers: modernHeaders(body) });
    response.cancel = response.close;
    return response;
  }

  async ask(name, args) {
    const { inputRequests, requestState } = (await this.call(name, args)).result;
    const [[key, { params }]] = Object.entries(inputRequests);
    const retry = (response) => ({ requestState, inputResponses: { [key]: response } });
    return { question: params, retry, answer: (response) => this.call(name, args, retry(response)) };
  }

  async listen(resourceSubscriptions) {
    const notifications = { toolsListChanged: true, resourceSubscriptions };
    const response = await this.start('subscriptions/listen', { notifications });
    await until(() => response.messages()[0]);
    return response.close;
  }
}

export const hostOf = (era, url, options = {}) =>
  new (era === 'modern' ? ModernHost : LegacyHost)(url, options).connect(options.revision);
