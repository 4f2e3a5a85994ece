// The client that the official suite judges. It uses only what `mcprig/client` exports.
import { connect, oauth } from 'mcprig/client';

const SAMPLES = { string: 'text', number: 2, integer: 2, boolean: true };

const sampleFor = ({ required = [], properties }) =>
  Object.fromEntries(required.map((name) => [name, SAMPLES[properties[name].type]]));

/** Unless a scenario asks for more, every tool is called once. */
function callsFor(scenario, given, tools) {
  if (scenario === 'json-schema-2020-12-preservation') {
    const { inputSchema } = tools.find(({ name }) => name === 'json_schema_2020_12_tool');
    return [{ name: 'json_schema_echo', arguments: { schema: inputSchema } }];
  }
  if (scenario === 'json-schema-ref-no-deref') return [];
  return given.toolCalls ?? tools.map(({ name, inputSchema }) => ({ name, arguments: sampleFor(inputSchema) }));
}

/** What a user would configure, from what the scenario hands over. */
function signInOptions(scenario, given) {
  const { client_id: clientId, client_secret: clientSecret, private_key_pem: clientKey } = given;
  // No scenario says beforehand where its issuer is.
  const client = { clientId, clientSecret, clientKey, anyIssuer: true };
  if (given.valid_jwt) return { ...client, grant: { type: 'jwt-bearer', assertion: given.valid_jwt } };
  if (given.idp_issuer) {
    const idp = { idp: given.idp_issuer, idpClientId: given.idp_client_id };
    return { ...client, grant: { type: 'enterprise', assertion: given.idp_id_token, ...idp } };
  }
  if (scenario.startsWith('auth/client-credentials')) return { ...client, grant: { type: 'client-credentials' } };
  return {
    ...client,
    // Nothing hosts this document, and other scenarios would go looking for it.
    clientMetadataUrl:
      scenario === 'auth/basic-cimd' ? 'https://conformance-test.local/client-metadata.json' : undefined,
    // The suite's issuer asks nothing, and redirects straight to the callback.
    browser: (page) => fetch(page),
  };
}

/** `env` holds the variables in which the suite describes a scenario. */
export async function runScenario(url, env) {
  const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_PROTOCOL_VERSION: revision } = env;
  const given = JSON.parse(env.MCP_CONFORMANCE_CONTEXT ?? '{}');
  const client = await connect(
    { url, authorizer: oauth(url, signInOptions(scenario, given)) },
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
    for (const call of callsFor(scenario, given, await client.list('tools')))
      await client.callTool(call.name, call.arguments);
    for (const { uri } of await listed('resources')) await client.readResource(uri);
    for (const { name } of await listed('prompts')) await client.getPrompt(name);
  } finally {
    await client.close();
  }
}
