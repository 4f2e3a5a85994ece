import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FollowedRecording } from '../../src/features/timeline/followed-recording.ts';
import { project } from '../support/project.js';
import { call, header, lines, opening } from './support.js';

function following(text) {
  const path = join(project(text === undefined ? {} : { 'a talk.jsonl': text }), 'a talk.jsonl');
  const told = [];
  const followed = new FollowedRecording(path, { added: (event) => told.push(event.frame) });
  const read = () => {
    while (followed.follower.read());
    return followed.timeline.entries.flatMap(({ events }) => events.map(({ frame }) => frame));
  };
  return { path, told, read, followed, follower: followed.follower };
}

test('a file that comes late and grows by any number of bytes gives each frame once', () => {
  const bytes = Buffer.from(
    `\ufeff${opening('a')}${opening('b')}${call('b', 1, 'né 🙂')}\n${call('a', 1, 'x')}`.replaceAll('\n', '\r\n'),
  );
  const whole = following(bytes).read();
  expect(whole).toHaveLength(10);
  for (const step of [1, 7, 100]) {
    const { path, told, read, follower } = following();
    expect([read(), follower.status]).toEqual([[], 'missing']);
    for (let at = 0; at < bytes.length; at += step) {
      appendFileSync(path, bytes.subarray(at, at + step));
      read();
      expect([follower.status, follower.damage]).toEqual(['following', undefined]);
    }
    expect([read(), told]).toEqual([whole, whole]);
  }
});

test('conversations that use the same ids are kept apart', () => {
  const [asked, answered] = [0, 1].map((at) => (name, ms) => `${call(name, 1, name, ms).split('\n')[at]}\n`);
  const { read, followed } = following(
    opening('a', 'one') + opening('b', 'two') + asked('a') + asked('b') + answered('b', 2) + answered('a', 9),
  );
  read();
  const calls = followed.timeline.entries.filter(({ subject }) => subject === 'echo');
  expect(calls.map(({ conversation, durationMs }) => [conversation.client, durationMs])).toEqual([
    ['one', 9],
    ['two', 2],
  ]);
});

test.each([
  ['replaced', (path, text) => [writeFileSync(`${path}.new`, text), renameSync(`${path}.new`, path)]],
  ['overwritten', writeFileSync],
])('a file that is %s is read again, and only its new frames are told', (_, write) => {
  const { path, told, read } = following(opening('a') + call('a', 1, 'hunter2'));
  read();
  write(path, opening('a') + call('a', 1, '{{secret:word}}') + call('a', 2, 'later'));
  expect(read().join()).not.toContain('hunter2');
  expect([read().length, told.length]).toEqual([7, 7]);
  write(path, opening('b'));
  expect([read().length, told.length]).toEqual([3, 10]);
});

test('a removed file keeps its frames until another comes', () => {
  const { path, read, follower } = following(opening('a') + call('a', 1, 'x'));
  read();
  rmSync(path);
  expect([read().length, follower.status]).toEqual([5, 'missing']);
  writeFileSync(path, opening('b'));
  expect([read().length, follower.status]).toEqual([3, 'following']);
});

test('damaged lines are counted, and hide nothing after them', () => {
  const { path, read, follower } = following(`${opening('a')}{"in":"a","at":9,"cli`);
  expect([read().length, follower.damage]).toEqual([3, undefined]);
  appendFileSync(path, `\n${lines(header('b', { afterCut: true }))}${call('unopened', 1, 'x')}${call('a', 1, 'x')}`);
  expect([read().length, follower.damage]).toEqual([
    5,
    { lines: 3, latest: 'line 8: no earlier line opens its conversation' },
  ]);
  appendFileSync(path, Buffer.from([0xff, 0x0a]));
  expect([read().length, follower.damage]).toEqual([5, { lines: 4, latest: 'line 11: it is not UTF-8 text' }]);
});

test.each([
  ['{"level":"info"}\n', 'recording.damaged'],
  [lines(header('a', { recording: 2 })), 'recording.newer'],
])('%s is refused until the file changes', (text, code) => {
  const { path, read, follower } = following(text);
  expect([read(), follower.status, follower.failure.code]).toEqual([[], 'failed', code]);
  writeFileSync(path, opening('a'));
  expect([read().length, follower.status, follower.failure]).toEqual([3, 'following', undefined]);
});

test('a folder is refused', () => {
  const { path, read, follower } = following();
  mkdirSync(path);
  expect([read(), follower.failure.code]).toEqual([[], 'file.unreadable']);
});
