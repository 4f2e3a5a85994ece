// As much of undici as mcprig uses. Its index also loads fetch, WebSocket, caches and mocks, which slows every start.
import api from 'undici/lib/api/index.js';
import Dispatcher from 'undici/lib/dispatcher/dispatcher.js';

export { default as Agent } from 'undici/lib/dispatcher/agent.js';
export { default as EnvHttpProxyAgent } from 'undici/lib/dispatcher/env-http-proxy-agent.js';

// As the index does. A tunnel through a proxy needs `connect`.
Object.assign(Dispatcher.prototype, api);

export const request = ({ origin, pathname, search }, { dispatcher, ...options }) =>
  dispatcher.request({ ...options, origin, path: pathname + search });
