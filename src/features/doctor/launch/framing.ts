// Framing errors in a server's raw output. To a client that waits for complete lines, they look like a hang.
import { isObject, tryParseJson } from '../../../common/json.ts';
import { OPENING_FRAME } from '../traffic-log.ts';

export const BAD_FRAMING = 'stdio.framing';

export const LENGTH_FRAMED = {
  message: 'The server frames its messages with Content-Length headers, as a language server does.',
  fix: 'Read and write one JSON value per line, with no headers.',
};

/**
 * Content-Type goes first, so that Content-Length stays intact if the server joins the first header to earlier input.
 */
export const LENGTH_FRAMED_OPENING = `Content-Type: application/json\r\nContent-Length: ${OPENING_FRAME.length}\r\n\r\n${OPENING_FRAME}\n`;

export function framingFault(text: string): typeof LENGTH_FRAMED | undefined {
  const isWhole = (line: string): boolean =>
    line.includes('"jsonrpc"') && isObject(tryParseJson(line.slice(line.search(/\{\s*"/))));
  const lines = text.split('\n');
  const unended = lines.pop() ?? '';
  if (/^content-length: *\d+\r?$/im.test(text) && text.includes('"jsonrpc"')) return LENGTH_FRAMED;
  if (lines.some(isWhole)) return undefined;
  if (text.includes('j\0s\0o\0n\0r\0p\0c'))
    return { message: 'The server writes UTF-16.', fix: 'Set the encoding of its stdout to UTF-8.' };
  if (isWhole(unended))
    return {
      message: 'The server answers, but does not end its message with a newline.',
      fix: 'Write \\n after each message, and flush.',
    };
  if (/^\s+"jsonrpc": /m.test(text) && /^\}\s*$/m.test(text))
    return {
      message: 'The server spreads a message over several lines.',
      fix: 'Write each message as one line, without indentation.',
    };
  return undefined;
}
