// Another process writes to a recording between the reading of it and the update.
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { targetWords } from '../client/servers.js';
import { cli } from '../support/cli.js';
import { ALL, answer, call, expectClean, inputOf, linesOf, read, recordingOf, replay, scripted } from './support.js';

const recording = () => recordingOf([call(1, 'getEcho'), answer(1, 'old')]);

/** A server that runs `change` on the file's text before it answers. */
const changing = (file, change) =>
  scripted(`{ getEcho() {
    const fs = process.getBuiltinModule('fs');
    const [file, text] = [${JSON.stringify(file)}, fs.readFileSync(${JSON.stringify(file)}, 'utf8')];
    ${change};
    return 'new';
  } }`);

describe.concurrent('a recording that others write to', () => {
  test('keeps the conversation and the rule that were added during an update', async () => {
    const file = recording();
    const added = `${read(file).replaceAll('"a"', '"b"').replace('old', 'theirs')}{"ignore":"took"}\n`;
    const server = changing(file, `fs.appendFileSync(file, ${JSON.stringify(added)})`);
    const run = await replay(file, server, [...ALL, '--update', '--save-rules', '--ignore', 'took']);
    expect(run.code).toBe(0);
    expect(read(file)).toBe(read(recording()).replace('old', 'new') + added);
  });

  test.each([
    ['changed in place', `fs.writeFileSync(file, text.replace('old', 'odd'))`],
    ['replaced', `fs.rmSync(file); fs.writeFileSync(file, text.replace('old', 'other'))`],
  ])('is not updated if the replayed lines were %s', async (_name, change) => {
    const file = recording();
    const { code, json } = await replay(file, changing(file, change), [...ALL, '--update']);
    expect([code, json.error.message]).toEqual([2, expect.stringContaining('another process has changed')]);
    expect([read(file).includes('new'), readdirSync(dirname(file))]).toEqual([false, ['talk.jsonl']]);
  });

  test('gets every rule and conversation of writers that run at once', async () => {
    const file = recording();
    const server = scripted(`{ getEcho: () => 'old' }`);
    const record = () => cli(['record', '-o', file, ...targetWords(server)], { input: inputOf([]) });
    const save = (rule) => replay(file, server, [...ALL, '--save-rules', '--ignore', rule]);
    const runs = await Promise.all([save('a'), record(), save('b'), record(), save('b')]);
    expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
    const lines = linesOf(file);
    expect(lines.flatMap(({ ignore }) => ignore ?? []).sort()).toEqual(['a', 'b']);
    expect([lines.filter((line) => line.recording).length, readdirSync(dirname(file))]).toEqual([3, ['talk.jsonl']]);
    expectClean(await replay(file, server, ALL));
  });
});
