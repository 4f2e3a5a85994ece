// What is shown in place of content: nothing yet, nothing at all, or an error.
import { CircleAlert, CircleCheck, type IconNode, Info, LoaderCircle, TriangleAlert } from 'lucide';
import type { ComponentChildren } from 'preact';
import { printable } from '../../src/common/text.ts';
import type { ShownError } from '../api.ts';
import type { Tone } from './controls.tsx';
import { Icon } from './icon.tsx';
import { JsonTree } from './json-tree.tsx';

export const Empty = ({ icon, title, children }: { icon: IconNode; title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <span class="empty-icon">
      <Icon of={icon} />
    </span>
    <p class="empty-title">{title}</p>
    {children && <div class="muted">{children}</div>}
  </div>
);

export const Loading = ({ children }: { children: ComponentChildren }) => (
  <p class="loading" role="status">
    <Icon of={LoaderCircle} spins />
    {children}
  </p>
);

const ICONS = { neutral: Info, accent: Info, ok: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

export const Notice = ({ tone = 'neutral', children }: { tone?: Tone; children: ComponentChildren }) => (
  <div class={`notice ${tone}`} role={tone === 'danger' ? 'alert' : undefined}>
    <Icon of={ICONS[tone]} />
    <div class="notice-body">{children}</div>
  </div>
);

export function ErrorNotice({ error, children }: { error: ShownError; children?: ComponentChildren }) {
  const { stderr, ...details } = error.details ?? {};
  return (
    <Notice tone="danger">
      <p class="strong lines">{error.message}</p>
      {error.fix && <p class="lines">{error.fix}</p>}
      {typeof stderr === 'string' && stderr.trim() && (
        <Code label="The server's stderr">{printable(stderr.trim())}</Code>
      )}
      {Object.keys(details).length > 0 && (
        <details>
          <summary>Details</summary>
          <JsonTree value={details} />
        </details>
      )}
      {children}
    </Notice>
  );
}

export const Code = ({ label, children }: { label?: string; children: string }) => (
  <pre class="code" title={label}>
    {children}
  </pre>
);
