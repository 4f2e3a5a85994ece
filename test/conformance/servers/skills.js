// The reference server's one skill. Written from the specification, with none of our code.
import { createHash } from 'node:crypto';

export const SKILLS = 'io.modelcontextprotocol/skills';
export const SKILL_URI = 'skill://greet/SKILL.md';

export function skillOf(frontmatter = {}, root = 'skill://greet') {
  const fields = { name: 'greet', description: 'Greets people.', ...frontmatter };
  const files = {
    [`${root}/SKILL.md`]: `---\nname: ${fields.name}\ndescription: ${fields.description}\n---\nSay hello.\n`,
    [`${root}/words/en.txt`]: 'hello',
  };
  const resources = Object.entries(files).map(([uri, text]) => ({
    uri,
    digest: `sha256:${createHash('sha256').update(text).digest('hex')}`,
    size: Buffer.byteLength(text),
  }));
  const folders = {
    [root]: [
      { uri: `${root}/SKILL.md`, name: fields.name },
      { uri: `${root}/words`, name: 'words', mimeType: 'inode/directory' },
    ],
    [`${root}/words`]: [{ uri: `${root}/words/en.txt`, name: 'en.txt' }],
  };
  return { entry: { uri: `${root}/SKILL.md`, frontmatter: fields, resources }, files, folders };
}

/** The result of a request about the skill, or undefined if it names nothing of it. */
export function skillResult({ method, params: { uri, cursor } }, { entry, files, folders } = skillOf()) {
  if (method === 'skills/list' && cursor === undefined) return { skills: [entry] };
  if (method === 'skills/get' && uri === entry.uri) return { skill: entry };
  if (method === 'resources/read' && files[uri]) return { contents: [{ uri, text: files[uri] }] };
  return method === 'resources/directory/read' && folders[uri] ? { resources: folders[uri] } : undefined;
}
