// A result's content as it is meant. Whatever the server sent may be malformed, and is then shown as JSON.
import { Download, FileText, Link } from 'lucide';
import { useMemo, useState } from 'preact/hooks';
import { exactJson, isObject, type JsonObject, objectOr, parseStructure, sortKeys } from '../../src/common/json.ts';
import { limits } from '../../src/common/limits.ts';
import { withCommas } from '../../src/common/text.ts';
import type { CallResult } from '../../src/features/explorer/call.ts';
import { essenceOf } from '../../src/protocol/media.ts';
import { Badge, Button } from '../components/controls.tsx';
import { Icon } from '../components/icon.tsx';
import { JsonTree } from '../components/json-tree.tsx';
import { Notice } from '../components/states.tsx';
import { isPlainlyMarkdown } from './is-markdown.ts';
import { ExternalLink, Markdown } from './markdown.tsx';
import { PlainText } from './plain-text.tsx';
import { Data } from './table.tsx';
import './content.css';

const BLOCKS_AT_FIRST = 50;

interface Settings {
  /** Shows text as the model gets it. */
  isPlain: boolean;
  onRead(uri: string): unknown;
}

const textIn = (value: unknown): string => (typeof value === 'string' ? value : '');

function Text({ text, type, isPlain }: { text: string; type: string; isPlain: boolean }) {
  const isJsonType = type === '' || type.endsWith('json');
  const json = useMemo(() => (isJsonType ? parseStructure(text) : undefined), [text]);
  if (isPlain) return <PlainText text={text} />;
  if (json) return <Data value={json} />;
  if (type === 'image/svg+xml')
    return <Media type={type} source={`data:${type};charset=utf-8,${encodeURIComponent(text)}`} />;
  const isMarkdown =
    text.length <= limits.uiMarkdownCharacters && (type === '' ? isPlainlyMarkdown(text) : type.endsWith('markdown'));
  if (!isMarkdown) return <PlainText text={text} />;
  return (
    <>
      <p class="muted small">Rendered as Markdown. The Text view has it as it was sent.</p>
      <Markdown text={text} />
    </>
  );
}

/** In an `img`, an SVG runs no script and loads nothing. */
function Media({ type, source }: { type: string; source: string }) {
  const [failed, setFailed] = useState<string>();
  const onError = (): void => setFailed(source);
  if (failed === source) return <Notice tone="warning">The browser cannot show this as {type}.</Notice>;
  if (type.startsWith('image/'))
    return <img class="picture" src={source} alt={`From the server, as ${type}`} onError={onError} />;
  // biome-ignore lint/a11y/useMediaCaption: the server sends none
  return <audio controls src={source} onError={onError} />;
}

function download(name: string, bytes: BlobPart): void {
  // With its own type, the file could open as a page of this origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const bytesOf = (base64: string) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** An image, a sound or the contents of a resource. */
function Attachment({ item, isPlain }: { item: JsonObject; isPlain: boolean }) {
  const type = essenceOf(textIn(item.mimeType));
  const [uri, base64] = [textIn(item.uri), textIn(item.data ?? item.blob)];
  const text = typeof item.text === 'string' ? item.text : undefined;
  const size = text === undefined ? Math.floor((base64.replace(/=+$/, '').length * 3) / 4) : new Blob([text]).size;
  const name =
    uri
      .replace(/[?#].*/s, '')
      .split('/')
      .findLast(Boolean) ?? `${textIn(item.type)}.${/\/(\w+)/.exec(type)?.[1] ?? 'bin'}`;
  const isMedia = /^(image|audio)\/[\w.+-]+$/.test(type);
  return (
    <figure class="attachment">
      <figcaption class="spread">
        <span class="control-row clipped">
          <Icon of={FileText} />
          <span class="mono clipped" title={uri}>
            {uri || type}
          </span>
        </span>
        <span class="control-row">
          <span class="count">{[uri && type, `${withCommas(size)} bytes`].filter(Boolean).join(' · ')}</span>
          <Button
            kind="quiet"
            icon={Download}
            label={`Download ${name}`}
            onClick={() => download(name, text ?? bytesOf(base64))}
          />
        </span>
      </figcaption>
      {(text !== undefined || isMedia) && (
        <div class="stack">
          {text === undefined ? (
            <Media type={type} source={`data:${type};base64,${base64}`} />
          ) : (
            <Text text={text} type={type} isPlain={isPlain} />
          )}
        </div>
      )}
    </figure>
  );
}

function ResourceLink({ link, onRead }: { link: JsonObject; onRead: Settings['onRead'] }) {
  const uri = textIn(link.uri);
  return (
    <div class="attachment spread resource-link">
      <Icon of={Link} />
      <div class="lines">
        <p class="strong">{textIn(link.title) || textIn(link.name)}</p>
        <p class="mono">
          <ExternalLink href={uri}>{uri}</ExternalLink>
        </p>
        <p class="muted small">{textIn(link.description)}</p>
      </div>
      <Button label={`Read ${uri}`} onClick={() => onRead(uri)}>
        Read
      </Button>
    </div>
  );
}

function Block({ block, isPlain, onRead }: { block: unknown } & Settings) {
  const item = objectOr(block);
  if (item.type === 'text' && typeof item.text === 'string') return <Text text={item.text} type="" isPlain={isPlain} />;
  if (item.type === 'image' || item.type === 'audio') return <Attachment item={item} isPlain={isPlain} />;
  if (item.type === 'resource' && isObject(item.resource)) return <Attachment item={item.resource} isPlain={isPlain} />;
  if (item.type === 'resource_link') return <ResourceLink link={item} onRead={onRead} />;
  return <JsonTree value={block} />;
}

function Blocks({ blocks, ...settings }: { blocks: unknown[] } & Settings) {
  const [shown, setShown] = useState(BLOCKS_AT_FIRST);
  return (
    <>
      {blocks.slice(0, shown).map((block, at) => (
        <Block key={at} block={block} {...settings} />
      ))}
      {blocks.length > shown && (
        <div>
          <Button onClick={() => setShown(shown * 4)}>Show more blocks</Button>
        </div>
      )}
    </>
  );
}

const EMPTY = <p class="muted">The result is empty.</p>;

export function Result({ result: { kind, json }, ...settings }: { result: CallResult } & Settings) {
  if (kind === 'read')
    return json.contents.length > 0 ? (
      <Blocks blocks={json.contents.map((resource) => ({ type: 'resource', resource }))} {...settings} />
    ) : (
      EMPTY
    );
  if (kind === 'prompt')
    return json.messages.length > 0
      ? json.messages.map(({ role, content }, at) => (
          <div key={at} class="message stack">
            <div>
              <Badge tone={role === 'user' ? 'accent' : 'ok'}>{textIn(role)}</Badge>
            </div>
            <Blocks blocks={[content].flat()} {...settings} />
          </div>
        ))
      : EMPTY;
  const { content = [], structuredContent: data } = json;
  const showsData = data !== undefined && !(settings.isPlain && content.length > 0);
  // A server repeats its structured content as text, for clients that cannot read it, maybe without the object around it.
  const members = Object.values(objectOr(data));
  const forms = [data, ...(members.length === 1 ? members : [])].map((each) => exactJson(sortKeys(each)));
  const repeatsData = (block: unknown): boolean =>
    forms.includes(exactJson(sortKeys(parseStructure(textIn(objectOr(block).text)))));
  const blocks = showsData ? content.filter((block) => !repeatsData(block)) : content;
  if (blocks.length === 0 && !showsData) return EMPTY;
  return (
    <>
      <Blocks blocks={blocks} {...settings} />
      {showsData && blocks.length > 0 && <p class="eyebrow">Structured content</p>}
      {showsData && <Data value={data} />}
    </>
  );
}
