import { answers, HARMLESS, ignores, REWRITE_ACCEPT, refuses, type Sdk, serves } from './sdk.ts';

/** Zod's issues for a request's params, sent as an internal error. */
const invalidParam = (name: string) =>
  answers(new RegExp(String.raw`"code":-32603,"message":"\[\\n.{0,1000}\\"params\\",\\n +\\"${name}\\"`));

/** Version 1's `McpServer` puts this on each tool, and generates the tool's schemas. */
const MCP_SERVER_TOOL = /"execution":\{"taskSupport":"forbidden"\}/;

const SERVE_BOTH_ERAS = 'serve it with serveStdio or createMcpHandler in place of connect(transport)';

/** A framework over the SDK shows the SDK's signs, but makes the server and the transport itself. */
const OR_UPGRADE_FRAMEWORK = '(on a framework over the SDK, upgrade the framework)';
const OR_FRAMEWORK_SETTING =
  "A framework over the SDK has its own setting: mcp-framework's is cors: { allowedOrigins }.";

/** What both versions do. A server on the low-level `Server` class may show no sign of its version. */
export const TYPESCRIPT: Sdk = {
  name: 'TypeScript SDK',
  signs: [/^\{"result":\{.*\},"jsonrpc":"2\.0","id":[^,]+\}$/s],
  upgrade: `use @modelcontextprotocol/server 2, and ${SERVE_BOTH_ERAS} ${OR_UPGRADE_FRAMEWORK}`,
  deviations: [
    { id: 'jsonrpc.batch', matches: ignores, harmless: HARMLESS.batch },
    // On HTTP+SSE.
    { id: 'jsonrpc.batch', matches: refuses(400, /^Invalid message: \[/), harmless: HARMLESS.batch },
    { id: 'logging.bad-level', matches: invalidParam('level'), harmless: HARMLESS.code },
    { id: 'completion.bad-request', matches: invalidParam('argument'), harmless: HARMLESS.code },
    {
      id: 'http.accept-variants',
      matches: refuses(406, /"Not Acceptable: Client must accept both/),
      fix: REWRITE_ACCEPT,
    },
    {
      id: 'http.origin',
      matches: serves,
      fix: `In version 1, give the transport allowedOrigins and enableDnsRebindingProtection: true. In version 2, call originValidation from @modelcontextprotocol/node before the handler. ${OR_FRAMEWORK_SETTING}`,
    },
  ],
};

export const TYPESCRIPT_1: Sdk = {
  name: 'TypeScript SDK v1',
  base: TYPESCRIPT,
  signs: [
    MCP_SERVER_TOOL,
    /"(message|text)":"MCP error -326\d\d: (Tool|Resource|Prompt) \S+ not found"/,
    /"code":-32603,"message":"\[\\n.{0,200}\\"params\\",\\n +\\"name\\"/,
  ],
  upgrade: `move from @modelcontextprotocol/sdk to @modelcontextprotocol/server 2, and ${SERVE_BOTH_ERAS} ${OR_UPGRADE_FRAMEWORK}`,
  deviations: [
    {
      id: 'tools.unknown',
      matches: answers(/"text":"MCP error -32602: Tool \S+ not found"\}\],"isError":true/),
      isOwnWording: true,
      harmless: HARMLESS.isError,
    },
    {
      id: 'resources.not-found',
      matches: answers(/"code":-32602,"message":"MCP error -32602: Resource \S+ not found"/),
      isOwnWording: true,
      harmless: HARMLESS.notFound,
    },
    {
      id: 'tasks.param-ignored',
      matches: answers(/"code":-32603,"message":"Server does not support task creation/),
      isOwnWording: true,
      harmless: 'Clients ask for a task only if the server declares tasks.',
    },
    {
      id: 'tasks.forbidden',
      matches: answers(/"code":-32602,"message":"MCP error -32602: Invalid task creation result: /),
      isOwnWording: true,
      harmless: 'Clients ask for a task only if the tool supports one.',
    },
    {
      id: 'tasks.required',
      matches: answers(/"text":"MCP error -32601: Tool \S+ requires task augmentation .*"isError":true/),
      isOwnWording: true,
      harmless: HARMLESS.isError,
    },
    {
      id: 'hosts.schema-dialect',
      matches: ({ signs }) => signs.has(MCP_SERVER_TOOL),
      fix: `McpServer always writes draft-07. Move to @modelcontextprotocol/server 2, which writes 2020-12 ${OR_UPGRADE_FRAMEWORK}.`,
    },
    {
      id: 'http.origin',
      matches: serves,
      fix: `Give the transport allowedOrigins: ["http://localhost:PORT"] and enableDnsRebindingProtection: true. ${OR_FRAMEWORK_SETTING}`,
    },
  ],
};

const NOT_FOUND_2 = /"code":-32602,"message":"Resource not found: [^"]+","data":\{"uri":/;

export const TYPESCRIPT_2: Sdk = {
  name: 'TypeScript SDK v2',
  base: TYPESCRIPT,
  signs: [
    /^\{"result":\{"supportedVersions":/,
    /"code":-32602,"message":"Invalid tools\/call request: \[/,
    NOT_FOUND_2,
  ],
  upgrade: `${SERVE_BOTH_ERAS} ${OR_UPGRADE_FRAMEWORK}`,
  deviations: [
    { id: 'resources.not-found', matches: answers(NOT_FOUND_2), isOwnWording: true, harmless: HARMLESS.notFound },
    {
      id: 'tools.output-accepted',
      matches: ({ others }) => others.some((schema) => schema.includes('"prefixItems"')),
      fix: 'The SDK writes z.tuple() with prefixItems. Use z.array(…).length(n) or z.object() in its place.',
    },
    {
      id: 'versioning.unsupported',
      matches: (observed) => observed.httpStatus === undefined && serves(observed),
      harmless: "serveStdio checks the version of a connection's first request, and clients keep to that version.",
    },
    {
      id: 'http.origin',
      matches: serves,
      fix: `Call localhostOriginValidation() or originValidation([…]) from @modelcontextprotocol/node before the handler. ${OR_FRAMEWORK_SETTING}`,
    },
  ],
};
