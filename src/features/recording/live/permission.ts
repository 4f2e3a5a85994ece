import { RemoteError } from '../../../client/errors.ts';
import { usageError } from '../../../common/errors.ts';
import { quote } from '../../../common/text.ts';
import { falseReadOnlyHint, isReadOnly, type ListedTool } from '../../../contract/effects.ts';
import { isPlayable, type RecordedSession } from '../script/model.ts';
import { canonical, methodNamed } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';
import { connectAs } from './connect.ts';
import type { Destination } from './context.ts';

const MOST_NAMED = 20;

async function liveTools(session: RecordedSession, destination: Destination): Promise<Map<string, ListedTool>> {
  const client = await connectAs(session, destination);
  try {
    const tools = await client
      .list('tools')
      .catch((error) => (error instanceof RemoteError ? [] : Promise.reject(error)));
    return new Map(tools.map((tool) => [tool.name, tool]));
  } finally {
    await client.close();
  }
}

/**
 * Refuses to start if the recordings call a tool that is neither allowed nor marked read-only by the live server.
 * Returns the tools that the server no longer lists, whose calls are reported as differences.
 */
export async function checkPermission(
  scripts: readonly Script[],
  destination: Destination,
  allowed: readonly string[],
): Promise<Set<string>> {
  const missing = new Set<string>();
  if (allowed.includes('all')) return missing;
  const refused = new Map<string, string>();
  const wanted = new Map<RecordedSession, Set<string>>();
  /** The recorded server did not list them either, and may run them all the same. */
  const hidden = new Set<string>();
  for (const script of scripts) {
    for (const step of script.steps()) {
      const { session, method, subject = '' } = step;
      if (!isPlayable(step) || allowed.includes(method === 'tools/call' ? subject : method)) continue;
      if (method === 'tools/call') {
        wanted.set(session, (wanted.get(session) ?? new Set<string>()).add(subject));
        if (script.tools.size > 0 && !script.tools.has(subject)) hidden.add(subject);
      } else if (!methodNamed(method)) refused.set(method, ' (an unknown method)');
    }
  }
  // A server may list other tools to a client with other capabilities.
  const lists = new Map<string, Map<string, ListedTool>>();
  for (const [session, names] of wanted) {
    const profile = canonical([session.revision, session.capabilities]);
    const tools = lists.get(profile) ?? (await liveTools(session, destination));
    lists.set(profile, tools);
    for (const name of names) {
      const tool = tools.get(name);
      if (tool && !isReadOnly(tool)) {
        const contradiction = falseReadOnlyHint(tool);
        refused.set(name, contradiction ? ` (it ${contradiction})` : '');
      } else if (!tool && hidden.has(name)) refused.set(name, ' (not listed)');
      else if (!tool) missing.add(name);
    }
  }
  if (refused.size === 0) return missing;
  const names = [...refused].slice(0, MOST_NAMED).map(([name, why]) => quote(name) + why);
  const more = refused.size > MOST_NAMED ? ` and ${refused.size - MOST_NAMED} more` : '';
  throw usageError(
    'replay.calls-not-allowed',
    `Nothing was called: the recording calls ${names.join(', ')}${more}, which may not be read-only.`,
    'If they may run against this server, add --allow-calls NAME for each, or --allow-calls all.',
  );
}
