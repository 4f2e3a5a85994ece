// What is no fault of an App, but may explain what it shows here or in a host.
import { dig, objectOr } from '../../../src/common/json.ts';
import { listed, quote } from '../../../src/common/text.ts';
import type { AppPage } from './app-host.ts';

function domainNote({ domain }: AppPage): string | undefined {
  if (domain === undefined) return undefined;
  const ignored = `The preview ignores the domain ${quote(domain)}, whose format each host sets.`;
  // Claude's error is quoted in laravel/mcp#218 and Doist/todoist-mcp#432.
  return /^[\da-f]{32}\.claudemcpcontent\.com$/.test(domain)
    ? ignored
    : `${ignored} Claude is reported to refuse an App whose _meta.ui.domain is not {hash}.claudemcpcontent.com. Leave it out unless the App needs a fixed origin.`;
}

function inputNote({ call }: AppPage, isBlank: boolean): string | undefined {
  if (!call) return isBlank ? 'The App shows nothing. Call its tool to give it an input and a result.' : undefined;
  const names = Object.entries(objectOr(dig(call.tool, 'inputSchema', 'properties')))
    .filter(([name, schema]) => dig(schema, 'default') !== undefined && dig(call.args, name) === undefined)
    .map(([name]) => quote(name));
  if (names.length === 0) return undefined;
  return `The App gets only the arguments that were sent, so not the schema's default for ${listed(names, 5)}.`;
}

export const Notes = ({ page, isBlank }: { page: AppPage; isBlank: boolean }) => (
  <>
    {[domainNote(page), inputNote(page, isBlank)].map(
      (note) =>
        note && (
          <p key={note} class="app-note muted small">
            {note}
          </p>
        ),
    )}
  </>
);
