// The client that the official suite judges. It uses only what `mcprig/client` exports.
import { connect } from 'mcprig/client';

const {
  MCP_CONFORMANCE_SCENARIO: scenario,
  MCP_CONFORMANCE_PROTOCOL_VERSION: revision,
  MCP_CONFORMANCE_CONTEXT: context = '{}',
} = process.env;

const SAMPLES = { string: 'text', number: 2, integer: 2, boolean: true };

const sampleFor = ({ required = [], properties }) =>
  Object.fromEntries(required.map((name) => [name, SAMPLES[properties[name].type]]));

/** Unless a scenario asks for more, every tool is called once. */
function callsFor(tools) {
  if (scenario === 'json-schema-2020-12-preservation') {
    const { inputSchema } = tools.find(({ name }) => name === 'json_schema_2020_12_tool');
    return [{ name: 'json_schema_echo', arguments: { schema: inputSchema } }];
  }
  if (scenario === 'json-schema-ref-no-deref') return [];
  return (
    JSON.parse(context).toolCalls ?? tools.map(({ name, inputSchema }) => ({ name, arguments: sampleFor(inputSchema) }))
  );
}

const client = await connect(
  { url: process.argv.at(-1) },
  {
    era: revision === '2026-07-28' ? 'modern' : 'legacy',
    answer: {
      form: ({ requestedSchema }) => ({ action: 'accept', content: sampleFor(requestedSchema) }),
      sampling: () => ({ role: 'assistant', content: { type: 'text', text: 'text' }, model: 'none' }),
      roots: () => ({ roots: [] }),
    },
  },
);
try {
  const listed = (list) => (client.capabilities[list] ? client.list(list) : []);
  for (const call of callsFor(await client.list('tools'))) await client.callTool(call.name, call.arguments);
  for (const { uri } of await listed('resources')) await client.readResource(uri);
  for (const { name } of await listed('prompts')) await client.getPrompt(name);
} finally {
  await client.close();
}
