import { expect, test } from 'vitest';
import { leavesEventOpen, parseEvents } from '../../src/features/doctor/network/raw.ts';

const headers = { 'content-type': 'text/event-stream' };

test.each([
  ['data: {"id":1}', true],
  ['data: {"id":1}\r\n', true],
  ['data: {"id":\ndata: 1}\n', true],
  ['id: 1\ndata: \n\ndata: {"id":1}\n', true],
  ['data: {"id":', false],
  ['data: {"id":1}\n\n', false],
  ['data: {"id":1}\r\n\r\n', false],
  [': keep-alive\n\n', false],
])('%j lacks only its blank line: %s', (text, expected) => {
  expect(leavesEventOpen({ headers, text })).toBe(expected);
});

test('comments are counted apart from messages', () => {
  expect(parseEvents(':\n\n: ping\n\ndata: {}\n\n')).toEqual({ messages: ['{}'], comments: 2 });
});
