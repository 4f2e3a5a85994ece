import { rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createHandler } from '../../src/index.ts';
import { cleanUp } from '../support/cleanup.js';
import { project } from '../support/project.js';
import { postModern } from '../support/wire.js';
import { PNG, SKILLS, sha256, WINDOWS_SKILL } from './support.js';

const NOTES = 'skill://notes/SKILL.md';

async function serve(options = {}, definitions = {}) {
  const folder = project({ ...SKILLS, 'private.txt': 'private' });
  const handler = await createHandler(
    { name: 'shop', ...definitions },
    { skills: join(folder, 'skills'), store: ':memory:', ...options },
  );
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  cleanUp(() => handler.close().then(() => server.close().closeAllConnections()));
  return { folder, url: `http://127.0.0.1:${server.address().port}/mcp` };
}

async function connected(url, era) {
  const client = await connect({ url }, { era });
  cleanUp(() => client.close());
  return client;
}

describe.each(['modern', 'legacy'])('in the %s era', (era) => {
  test('an entry has the frontmatter, and the digests of the exact bytes', async () => {
    const client = await connected((await serve()).url, era);
    const [refunds, notes] = await client.list('skills');
    expect(refunds.uri).toBe('skill://billing/refunds/SKILL.md');
    expect(notes).toEqual({
      uri: NOTES,
      frontmatter: { name: 'notes', description: 'Does notes.', metadata: { by: 'Zoë' } },
      resources: [
        { uri: NOTES, digest: sha256(WINDOWS_SKILL), size: Buffer.byteLength(WINDOWS_SKILL) },
        { uri: 'skill://notes/assets/logo@2x.png', digest: sha256(PNG), size: PNG.length },
        { uri: 'skill://notes/c++%20tips.md', digest: sha256('Use spaces.'), size: 11 },
      ],
    });
    expect(await client.getSkill(NOTES)).toEqual(notes);
    expect(await client.readSkill(notes)).toMatchObject({ text: WINDOWS_SKILL, isVerified: true });
    expect(await client.readSkill(notes, 'assets/logo@2x.png')).toMatchObject({ bytes: PNG, mimeType: 'image/png' });
    expect((await client.readSkill(notes, './c++ tips.md')).text).toBe('Use spaces.');
    expect((await client.list('resources')).map(({ name }) => name)).toEqual(['refunds', 'notes']);
  });

  test('a directory has its direct children, and anything else gets -32602', async () => {
    const client = await connected((await serve()).url, era);
    expect((await client.readDirectory('skill://notes')).map(({ name, mimeType }) => [name, mimeType])).toEqual([
      ['notes', 'text/markdown'],
      ['assets', 'inode/directory'],
      ['c++ tips.md', 'text/markdown'],
    ]);
    const refusal = { rpc: { code: -32602 } };
    for (const uri of [NOTES, 'skill://none', 'skill://notes/..'])
      await expect(client.readDirectory(uri)).rejects.toMatchObject(refusal);
    await expect(client.getSkill('skill://notes/c++%20tips.md')).rejects.toMatchObject(refusal);
  });
});

test('the official client verifies every file', async () => {
  const client = new Client({ name: 'official', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL((await serve()).url)));
  cleanUp(() => client.close());
  const official = new SkillsClient(client);
  const { skills, invalid } = await official.list();
  const reads = skills.flatMap((skill) => skill.resources.map(({ uri }) => official.read(skill, uri)));
  expect(invalid).toEqual([]);
  expect((await Promise.all(reads)).map(({ verified }) => verified)).toEqual([true, true, true, true]);
});

test('a link that is swapped in later is not followed', async () => {
  const { folder, url } = await serve();
  rmSync(join(folder, 'skills/notes/c++ tips.md'));
  symlinkSync(join(folder, 'private.txt'), join(folder, 'skills/notes/c++ tips.md'));
  const { contents } = await (await connected(url)).readResource('skill://notes/c++%20tips.md');
  expect(contents[0].text).toBe('Use spaces.');
});

test('a server that was given no skills neither declares nor answers the extension', async () => {
  const client = await connected((await serve({ skills: undefined })).url);
  await expect(client.list('skills')).rejects.toMatchObject({ code: 'server.lacks-extension' });
  await expect(client.send('skills/list')).rejects.toMatchObject({ rpc: { code: -32601 } });
});

test('an anonymous caller of a protected server learns nothing of its skills', async () => {
  const tools = [{ name: 'open', auth: 'optional', run: () => 'Hello' }];
  const { url } = await serve({ authenticate: () => undefined }, { tools });
  expect((await postModern(url, 'skills/list', {})).body.result.skills).toEqual([]);
  for (const method of ['skills/get', 'resources/read', 'resources/directory/read'])
    expect((await postModern(url, method, { uri: NOTES }, { headers: { 'mcp-name': NOTES } })).status).toBe(401);
});

test('the client refuses what the entry does not describe', async () => {
  const client = await connected((await serve()).url);
  const skill = await client.getSkill(NOTES);
  const [own] = skill.resources;
  for (const [change, path, problem] of [
    [{ resources: [{ ...own, digest: sha256('other') }] }, undefined, 'does not match the digest'],
    [{ resources: [{ ...own, size: 1 }] }, undefined, 'its manifest says 1'],
    [{ frontmatter: { ...skill.frontmatter, metadata: undefined } }, undefined, 'frontmatter field "metadata"'],
    [{ resources: [own] }, 'c++ tips.md', "is not in the skill's manifest"],
    [{ resources: 'dynamic' }, '../other/SKILL.md', "is outside the skill's folder"],
  ])
    await expect(client.readSkill({ ...skill, ...change }, path)).rejects.toMatchObject({
      code: 'skill.unverified',
      message: expect.stringContaining(problem),
    });
  expect(await client.readSkill({ ...skill, resources: 'dynamic' })).toMatchObject({ isVerified: false });
});
