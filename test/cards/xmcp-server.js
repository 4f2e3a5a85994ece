// The HTTP server of the xmcp framework, which shares no code with ours. Its compiler would define these globals.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

Object.assign(globalThis, {
  HTTP_CONFIG: { host: '127.0.0.1', port: Number(process.argv[2]), endpoint: '/mcp' },
  HTTP_CORS_CONFIG: {},
  TEMPLATE_CONFIG: { name: 'Books', description: 'Finds books' },
  SERVER_INFO: { name: 'books', version: '2.0.0' },
  INJECTED_MIDDLEWARE: undefined,
  INJECTED_TOOLS: {},
  INJECTED_PROMPTS: {},
  INJECTED_RESOURCES: {},
});
const require = createRequire(import.meta.url);
require(join(dirname(require.resolve('xmcp')), 'runtime/http.js'));
