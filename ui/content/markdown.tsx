// Markdown as elements, never as markup: HTML in it stays text, and an image is shown only if it is inline data.
import { Lexer, type MarkedToken, type Token } from 'marked';
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import { own } from '../../src/common/json.ts';
import { limits } from '../../src/common/limits.ts';
import { printable } from '../../src/common/text.ts';
import { Code } from '../components/states.tsx';
import { PlainText } from './plain-text.tsx';
import { Scroller } from './table.tsx';

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: '\u00a0' };

const decoded = (text: string): string =>
  text.replace(/&(?:#(\d{1,6}|x[\da-f]{1,5})|(\w+));/gi, (whole, code?: string, name = '') =>
    code ? String.fromCodePoint(Number(`0${code}`)) : (own(ENTITIES, name) ?? whole),
  );

/** Any other scheme could run script, and a relative link would lead into this page. */
export const ExternalLink = ({ href, children }: { href: string; children: ComponentChildren }) =>
  /^(https?:\/\/|mailto:)/i.test(href) ? (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : (
    <span title={href}>{children}</span>
  );

/** The host that a link leads to, if its text names another. */
function otherHostOf(href: string, text: string): string | undefined {
  const url = text === href ? undefined : URL.parse(href);
  const named = text.toLowerCase().match(/(?<=:\/\/)[^\s/:?#]+|(?<![\p{L}\d./-])[\p{L}\d-]+(?:\.[\p{L}\d-]+)+/gu) ?? [];
  return url?.hostname && named.some((name) => name !== url.hostname) ? url.host : undefined;
}

function elementsOf(tokens: Token[] | undefined, level: number): ComponentChildren {
  return tokens?.map((token) => elementOf(token as MarkedToken, level));
}

function elementOf(token: MarkedToken, level: number): ComponentChildren {
  const inner = (tokens = 'tokens' in token ? token.tokens : undefined) => elementsOf(tokens, level);
  switch (token.type) {
    case 'heading': {
      // The text's own levels would break the page's outline.
      const Heading = level === 3 ? 'h3' : 'h4';
      return <Heading class={`depth-${token.depth}`}>{inner()}</Heading>;
    }
    case 'paragraph':
      return <p>{inner()}</p>;
    case 'blockquote':
      return <blockquote>{inner()}</blockquote>;
    case 'list':
      return token.ordered ? <ol start={token.start || 1}>{inner(token.items)}</ol> : <ul>{inner(token.items)}</ul>;
    case 'list_item':
      return <li>{inner()}</li>;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return (
        <Scroller>
          <table>
            <thead>
              <tr>
                {token.header.map((cell, at) =>
                  cell.text ? (
                    <th key={at} style={{ textAlign: cell.align }}>
                      {inner(cell.tokens)}
                    </th>
                  ) : (
                    <td key={at} />
                  ),
                )}
              </tr>
            </thead>
            <tbody>
              {token.rows.map((row, index) => (
                <tr key={index}>
                  {row.map((cell, at) => (
                    <td key={at} style={{ textAlign: cell.align }}>
                      {inner(cell.tokens)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </Scroller>
      );
    case 'code':
      return <Code>{token.text}</Code>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'strong':
      // `__init__` is a name.
      return /^__\w+__$/.test(token.raw) ? token.raw : <strong>{inner()}</strong>;
    case 'em':
      return <em>{inner()}</em>;
    case 'del':
      return <del>{inner()}</del>;
    case 'link': {
      const href = decoded(token.href);
      const host = otherHostOf(href, decoded(token.text).replace(/[\\*_`~\p{Cf}]/gu, ''));
      return (
        <>
          <ExternalLink href={href}>{token.text ? inner() : token.href}</ExternalLink>
          {host && <span class="toned warning"> (leads to {host})</span>}
        </>
      );
    }
    case 'image':
      if (/^data:image\//i.test(token.href)) return <img src={token.href} alt={token.text} />;
      return <ExternalLink href={token.href}>Image, not loaded: {token.text || token.href}</ExternalLink>;
    case 'hr':
      return <hr />;
    case 'br':
      return <br />;
    case 'space':
      return null;
    case 'escape':
      return token.text;
    case 'text':
      return token.tokens ? inner() : printable(decoded(token.text));
    case 'html':
      return token.block ? <p class="lines">{token.raw.trim()}</p> : token.raw;
    default:
      // A link's definition too, which would otherwise hide text that a model reads.
      return <p class="muted small">{token.raw}</p>;
  }
}

/** `level` is that of the headings in it. */
export function Markdown({ text, level = 4 }: { text: string; level?: 3 | 4 }) {
  const elements = useMemo(() => {
    if (text.length > limits.uiMarkdownCharacters) return undefined;
    // Frontmatter, as in a SKILL.md, would become a rule and a heading.
    const source = printable(text).replace(/^---\n(\w[\w-]*:[\s\S]*?)\n---(?=\n|$)/, '````\n$1\n````');
    try {
      return elementsOf(new Lexer({ gfm: true, breaks: true }).lex(source), level);
    } catch {
      // It nests too deep.
      return undefined;
    }
  }, [text]);
  return elements ? <div class="markdown">{elements}</div> : <PlainText text={text} />;
}
