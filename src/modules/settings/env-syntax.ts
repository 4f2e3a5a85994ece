// dotenv silently truncates, changes or drops what it cannot parse, so each line is validated first.
// Messages never show a value, or a line that may be part of one.
import { requireNow } from '../../common/installation.ts';
import { loadError, type SourceLocation } from '../manifest.ts';

export interface Assignment {
  name: string;
  value: string;
  place: SourceLocation;
}

const NOTHING_TO_SET = /^\s*(?:#|export\s+\w+\s*$|$)/;
const NAME = /^\s*(?:export\s+)?(["']?)([\w.-]+)\1(?:\s*=|:(?=\s|$))/;
/** It may span lines, and only a comment may follow it. */
const QUOTED = /^[^\S\n]*((["'`])(?:\\\2|(?!\2)[\s\S])*\2)[^\S\n]*(?:#[^\n]*)?(?=\n|$)/;
const PATH_START = /^"(?:\.{1,2}|~|%\w+%)\\|["\s;,=][a-z]:\\/i;
const PATH_NAME = /(?:^|_)(?:DIR|DIRECTORY|FOLDER|PATH|FILE|HOME|ROOT|USER|USERNAME)$/i;
const singleQuotesFix = (name: string): string => `Put it in single quotes, as in ${name}='…'`;

/** In double quotes `\n` and `\r` become line breaks, which is meant in a PEM key but not in `"C:\new"`. */
const looksLikePath = (name: string, written: string): boolean =>
  PATH_START.test(written) || /\\(?!n|r\\n)/.test(written) || (PATH_NAME.test(name) && !written.includes('-----BEGIN'));

/** The value as it is written, with its quotes and without its comment. `rest` runs to the end of the file. */
function writtenValue(name: string, rest: string, place: SourceLocation): string {
  const [, quoted] = QUOTED.exec(rest) ?? [];
  if (quoted) return quoted;
  const [line = ''] = rest.split('\n', 1);
  const [value = ''] = line.split('#', 1);
  const written = value.trim();
  const opensQuote = /^["'`]/.test(written);
  if (value !== line && (!/\s$/.test(value) || (opensQuote && line.includes(written.charAt(0), value.length))))
    throw loadError(
      place,
      `The value of ${name} has a # that may be part of it or may start a comment.`,
      `${singleQuotesFix(name)}, or put a space before the comment.`,
    );
  if (opensQuote && !written.includes(written.charAt(0), 1))
    throw loadError(place, `The value of ${name} opens a quote and does not close it.`, 'End it with the same quote.');
  return written;
}

function refuseAmbiguous(name: string, written: string, place: SourceLocation): void {
  const refuse = (problem: string, fix: string): never => {
    throw loadError(place, `The value of ${name} ${problem}.`, `${fix}.`);
  };
  const [quote] = /^["'`]/.exec(written) ?? [];
  if (written.includes('\0')) refuse('has a NUL character, which no variable can hold', 'Remove it');
  if (/^[\u201c\u2018\u201e].*[\u201d\u2019\u201c]$/s.test(written))
    refuse('is in typographic quotes', `Use straight ones, as in ${name}='…'`);
  if (quote && written.slice(0, -1).includes(`\\${quote}`))
    refuse('has a backslash before a quote, and the backslash would be kept', 'Remove it, and use other outer quotes');
  if (quote === '"' && /\\[nr]/.test(written) && looksLikePath(name, written))
    refuse(
      'is in double quotes, where \\n and \\r become line breaks, but its backslashes look like those of a Windows path',
      `${singleQuotesFix(name)}, and type any line break as a real one`,
    );
  if (quote !== "'" && /\$\{[A-Z_][A-Z\d_]*[}:?-]/.test(written))
    refuse(
      'refers to another variable, and references are not expanded',
      `Write the value out. To keep the text as it is, use single quotes, as in ${name}='…'`,
    );
}

/** What a `.env` file sets, by name. */
export function parseEnvFile(file: string, text: string): Map<string, Assignment> {
  const { parse } = requireNow('dotenv') as typeof import('dotenv');
  const assignments = new Map<string, Assignment>();
  const lines = text.split(/\r\n?|\n/);
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] ?? '';
    if (NOTHING_TO_SET.test(line)) continue;
    const place = { file, line: index + 1 };
    const [start = '', , name] = NAME.exec(line) ?? [];
    if (!name)
      throw loadError(
        place,
        'This line is not of the form NAME=value.',
        'Correct it, or start it with #. Put a value of several lines in quotes.',
      );
    const written = writtenValue(name, lines.slice(index).join('\n').slice(start.length), place);
    refuseAmbiguous(name, written, place);
    index += written.split('\n').length - 1;
    const { VALUE: value = '' } = parse(`VALUE=${written}`);
    const earlier = assignments.get(name);
    if (earlier?.value && earlier.value !== value)
      throw loadError(place, `${name} already has another value on line ${earlier.place.line}.`, 'Remove one of them.');
    assignments.set(name, { name, value, place });
  }
  return assignments;
}
