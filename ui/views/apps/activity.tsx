// What passed between an App and its host, and the policy that it runs under.
import { useState } from 'preact/hooks';
import { Badge } from '../../components/controls.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Code } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import type { AppPage, Entry, HostState } from './app-host.ts';
import { DECLINED } from './app-requests.ts';
import { maskedJson, maskedText } from './masked.ts';
import { SANDBOX_FLAGS } from './sandbox-protocol.ts';

const errorOf = ({ outcome }: Entry) => (outcome && 'error' in outcome ? outcome.error : undefined);

function EntryRow({ entry }: { entry: Entry }) {
  const [isOpen, setOpen] = useState(false);
  const { from, method, gist, params, outcome } = entry;
  const error = errorOf(entry);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <Badge tone={from === 'App' ? 'accent' : 'neutral'}>{from}</Badge>
        <span class="mono">{method}</span>
        <span class={`clipped ${error ? 'toned danger' : 'muted'}`}>{error ? maskedText(error.message) : gist}</span>
      </summary>
      {isOpen && <JsonTree value={maskedJson({ params, ...outcome })} />}
    </details>
  );
}

export function Activity({ page, state: { entries, modelContext } }: { page: AppPage; state: HostState }) {
  const said = entries.findLast((entry) => entry.method === 'ui/message' && !errorOf(entry));
  const failed = entries.filter((entry) => errorOf(entry)?.message.startsWith(DECLINED) === false).length;
  const logged = entries.filter(({ method }) => method.startsWith('console.')).length;
  return (
    <div class="stack tight">
      {said && (
        <p class="app-said lines" role="status">
          <span class="muted small">The App says to the model</span>
          {said.gist || 'Content that is not text. See the messages below.'}
        </p>
      )}
      {modelContext && (
        <details>
          <summary>Context for the model</summary>
          <JsonTree value={maskedJson(modelContext)} />
        </details>
      )}
      <details>
        <summary>
          {counted(entries.at(-1)?.number ?? 0, 'message')} {failed > 0 && <Badge tone="danger">{failed} failed</Badge>}{' '}
          {logged > 0 && <Badge tone="warning">{logged} from the console</Badge>}
        </summary>
        <div class="app-entries">
          {entries.map((entry) => (
            <EntryRow key={entry.number} entry={entry} />
          ))}
        </div>
      </details>
      <details>
        <summary>Sandbox and content policy</summary>
        <Code>
          {[`sandbox ${SANDBOX_FLAGS}`, ...page.policy, ...page.permissions.map((name) => `permission: ${name}`)].join(
            '\n',
          )}
        </Code>
      </details>
    </div>
  );
}
