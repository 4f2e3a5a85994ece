// For tests of a server: `import … from 'mcprig/testing'`.
export { RemoteError, startWebhookReceiver, ToolkitError } from '../../client/index.ts';
export { type Answer, type AskedQuestion, CANCEL, DECLINE } from './script.ts';
export type { TestTarget } from './target.ts';
export {
  connect,
  type FakeCaller,
  startServer,
  type TestClient,
  type TestClientOptions,
  type TestServer,
  type TestServerOptions,
} from './test-server.ts';
