// A server in this process, on a clock that the test controls. Requests are real HTTP, over streams in memory.
import { Agent, createServer } from 'node:http';
import { duplexPair } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';
import { Catalog } from '../../src/server/catalog/catalog.ts';
import { mcpEndpoint } from '../../src/server/http/mcp-endpoint.ts';
import { createRouter } from '../../src/server/http/router.ts';
import { ServerLog } from '../../src/server/log.ts';
import { Server } from '../../src/server/server.ts';
import { IN_MEMORY } from '../../src/store/store.ts';
import { HttpGuard } from '../../src/transport/http-guard.ts';
import { NodeRequest, NodeResponse } from '../../src/transport/node-http.ts';
import { http, initializeRequest, legacyRequest, open, postModern, textOf } from '../support/wire.js';

const URL = 'http://localhost/mcp';
const TAKES_TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

/** Moves the clock on, and lets what that sets off reach the client. */
export async function pass(ms) {
  await vi.advanceTimersByTimeAsync(ms);
  for (let turn = 0; turn < 20; turn++) await nextTurn();
}

/** `outcome` is undefined until the promise resolves. */
export function track(promise) {
  const tracked = { outcome: undefined };
  promise.then((outcome = true) => Object.assign(tracked, { outcome }));
  return tracked;
}

/** A tool that takes `ms` on the test's clock, whatever its signal says. `signals` has that of each run. */
export function slowTool(name, settings) {
  const signals = [];
  const run = ({ ms }, { signal }) => {
    signals.push(signal);
    return new Promise((done) => setTimeout(done, ms, 'done'));
  };
  return { tool: { name, inputSchema: { type: 'object' }, run, ...settings }, signals };
}

/** A result's error code if it has one, and otherwise its text. */
export const summaryOf = (result) => result._meta?.['mcprig/error']?.code ?? textOf(result);

function installFakeClock() {
  const toFake = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'];
  vi.useFakeTimers({ toFake, now: new Date('2030-01-01') });
  const uptime = vi.spyOn(process, 'uptime').mockImplementation(() => performance.now() / 1_000);
  return () => {
    uptime.mockRestore();
    vi.useRealTimers();
  };
}

function agentFor(server) {
  const guard = new HttpGuard({ hosts: [], origins: [], anyAddress: false });
  const route = createRouter(mcpEndpoint(server), { guard });
  const web = createServer((request, response) => route(new NodeRequest(request), new NodeResponse(response)));
  const noSocketOptions = { setNoDelay() {}, setKeepAlive() {}, setTimeout() {} };
  return Object.assign(new Agent(), {
    createConnection() {
      const [near, far] = duplexPair().map((end) => Object.assign(end, noSocketOptions));
      web.emit('connection', far);
      return near;
    },
  });
}

/** Serves these tool definitions until the test ends. */
export function serveTools(tools, options = {}) {
  const restoreClock = installFakeClock();
  const store = { address: IN_MEMORY, name: 'unit' };
  const server = new Server({ store, log: new ServerLog(() => {}), ...options });
  const catalog = new Catalog({ info: { name: 'unit', version: '1' } });
  for (const tool of tools) catalog.addTool(tool);
  catalog.finishLoading();
  server.use(catalog);
  const agent = agentFor(server);
  onTestFinished(() => server.close().finally(restoreClock));

  const request = (method, params, capabilities) => postModern(URL, method, params, { agent, capabilities });
  const resultOf = async (...args) => (await request(...args)).body.result;
  return {
    request,
    call: (name, args = {}) => resultOf('tools/call', { name, arguments: args }),
    startTask: async (name, args) => (await resultOf('tools/call', { name, arguments: args }, TAKES_TASKS)).taskId,
    getTask: async (taskId) => (await request('tasks/get', { taskId }, TAKES_TASKS)).body,
    drain: (grace) => server.drain(grace),
    async openSession() {
      const greeting = await http(URL, { agent, body: initializeRequest('2025-11-25') });
      const headers = { 'mcp-session-id': greeting.headers['mcp-session-id'] };
      const ask = (method, params) => http(URL, { agent, headers, body: legacyRequest(method, params) });
      return {
        status: greeting.status,
        ask,
        ping: async () => (await ask('ping')).status,
        listen: () => open(URL, { agent, headers, method: 'GET' }),
        end: () => http(URL, { agent, headers, method: 'DELETE' }),
      };
    },
  };
}
