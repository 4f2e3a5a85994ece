// A tool, resource, prompt, skill or event type: what it is, its form, and its latest result.
import { Eye, EyeOff, SearchX } from 'lucide';
import { dig, objectsIn } from '../../../src/common/json.ts';
import { withCommas } from '../../../src/common/text.ts';
import type { ItemRef } from '../../../src/features/ui/use/listed.ts';
import { api, type ResultOf, useQuery } from '../../api.ts';
import { Badge, Button } from '../../components/controls.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Card } from '../../components/layout.tsx';
import { Empty, Notice } from '../../components/states.tsx';
import { Markdown } from '../../content/markdown.tsx';
import { clockOf, counted } from '../../format.ts';
import { useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { Arguments } from './arguments.tsx';
import { CallCard } from './call-card.tsx';
import { ITEM_PANELS } from './call-slots.ts';
import { FollowedEvents } from './followed-events.tsx';

type Shown = ResultOf<'catalog.item'>;

function Heading({ shown: { row, item } }: { shown: Shown }) {
  const description = item.description ?? dig(item, 'frontmatter', 'description');
  const notes = [
    dig(item, 'annotations', 'idempotentHint') === true && 'idempotent',
    dig(item, 'annotations', 'openWorldHint') === true && 'open world',
    item.mimeType,
    item.delivery,
  ]
    .flat()
    .filter((note) => typeof note === 'string');
  return (
    <div class="stack heading">
      <div class="cluster">
        <h2>{row.name}</h2>
        {row.effect && <Badge tone={row.effect === 'destructive' ? 'danger' : 'ok'}>{row.effect}</Badge>}
        {notes.map((note) => (
          <Badge key={note}>{note}</Badge>
        ))}
        <span class="count">about {counted(row.tokens, 'token')}</span>
      </div>
      {row.key !== row.name && <p class="mono muted lines">{row.key}</p>}
      {row.title && row.title !== row.name && <p class="strong">{row.title}</p>}
      {typeof description === 'string' && <Markdown text={description} level={3} />}
    </div>
  );
}

function SkillFiles({ shown: { row, item } }: { shown: Shown }) {
  const folder = row.key.slice(0, row.key.lastIndexOf('/') + 1);
  const isDynamic = !Array.isArray(item.resources);
  const files = isDynamic ? [{ uri: item.uri, size: undefined }] : objectsIn(item.resources);
  return (
    <Card title="Files">
      <div class="stack tight">
        {files.map(({ uri, size }) => (
          <div key={uri} class="spread">
            <span class="mono clipped">{String(uri).replace(folder, '')}</span>
            <span class="cluster">
              {typeof size === 'number' && <span class="count">{withCommas(size)} bytes</span>}
              <Button
                label={`Read ${String(uri).replace(folder, '')}`}
                onClick={() => api('calls.read', { uri: String(uri), from: row })}
              >
                Read
              </Button>
            </span>
          </div>
        ))}
      </div>
      <p class="muted small">
        {isDynamic
          ? 'The skill is dynamic, so it has no digests to verify.'
          : 'Each file is verified against its digest when it is read.'}
      </p>
    </Card>
  );
}

export function Item({ item, version }: { item: ItemRef; version: string }) {
  const { calls, catalog } = useServerState();
  const { data: shown, error } = useQuery('catalog.item', item, version);
  const edit = Number(useRoute().params.get('edit')) || undefined;
  const edited = useQuery('calls.get', edit === undefined ? undefined : { id: edit });
  if (error)
    return (
      <Empty icon={SearchX} title={error.message}>
        {error.fix}
      </Empty>
    );
  if (!shown || (edit !== undefined && !edited.data && !edited.error)) return null;
  const latest = calls.all.findLast(
    (call) => !call.isFromApp && call.item?.list === item.list && call.item.key === item.key,
  );
  const watch = catalog.watched.find(({ key }) => key === item.key);
  return (
    <div class="detail stack">
      <Heading shown={shown} />
      {ITEM_PANELS.map((Panel) => (
        <Panel key={Panel} list={item.list} itemKey={item.key} />
      ))}
      <div class="workbench">
        <div class="stack">
          {item.list === 'skills' ? (
            <SkillFiles shown={shown} />
          ) : (
            <Arguments
              key={edit}
              item={item}
              shown={shown}
              from={edit !== undefined && edited.data ? { values: edited.data.values, basedOn: edit } : undefined}
            >
              {shown.canWatch && (
                <Button icon={watch ? EyeOff : Eye} onClick={() => api('catalog.toggleWatch', item)}>
                  {watch ? 'Stop watching' : 'Watch for changes'}
                </Button>
              )}
            </Arguments>
          )}
          {watch?.updatedAt !== undefined && watch.updatedAt > (latest?.at ?? 0) && (
            <Notice tone="accent">
              <p role="status">It changed at {clockOf(watch.updatedAt)}. Read it to see how.</p>
            </Notice>
          )}
        </div>
        {item.list === 'events' ? (
          <FollowedEvents name={item.key} />
        ) : latest ? (
          <CallCard key={latest.id} call={latest} />
        ) : (
          <p class="no-result muted">The result will appear here.</p>
        )}
      </div>
      <details>
        <summary>Definition, as the server lists it</summary>
        <JsonTree value={shown.item} />
      </details>
    </div>
  );
}
