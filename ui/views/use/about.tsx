// What the server says of itself.
import { useQuery } from '../../api.ts';
import { JsonTree } from '../../components/json-tree.tsx';
import { Card } from '../../components/layout.tsx';
import { Markdown } from '../../content/markdown.tsx';
import { useServerState } from '../../server-state.ts';

export function About() {
  const { server } = useServerState().connection;
  const { data } = useQuery('catalog.about', {}, server?.clientId);
  if (!server || !data?.capabilities) return null;
  const facts = {
    Version: server.version,
    Protocol: `MCP ${server.revision} over ${server.transport}`,
    [server.isStarted ? 'Started as' : 'Address']: server.launch,
  };
  return (
    <div class="detail stack">
      <div class="stack tight">
        <h2>{server.name}</h2>
        <p class="muted">
          Choose a tool to call it. Press <kbd>/</kbd> to search, and the arrows to move.
        </p>
      </div>
      <Card title="Connection">
        <dl class="facts">
          {Object.entries(facts).map(
            ([name, value]) =>
              value && (
                <div key={name}>
                  <dt class="muted">{name}</dt>
                  <dd class="lines">{value}</dd>
                </div>
              ),
          )}
        </dl>
        <details>
          <summary>Capabilities and server info</summary>
          <JsonTree value={{ capabilities: data.capabilities, serverInfo: data.server ?? null }} />
        </details>
      </Card>
      {typeof data.instructions === 'string' && data.instructions !== '' && (
        <Card title="Instructions for the model">
          <Markdown text={data.instructions} />
        </Card>
      )}
    </div>
  );
}
