// Reads the files of a server's skills for the text checks, since a model follows them as it does descriptions.

import { bytesOf } from '../../../client/features/skills.ts';
import type { Client, Skill } from '../../../client/index.ts';
import { type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { decodeUtf8, isText } from '../../../common/text.ts';

export interface SkillTexts {
  /** By URI. A file that is not text has an empty one. */
  texts: Map<string, string>;
  unread: string[];
}

/** Without a byte order mark, which hides nothing. */
function textIn(content: JsonObject): string {
  const bytes = bytesOf(content);
  return typeof content.text === 'string' || isText(bytes) ? decodeUtf8(bytes) : '';
}

/** Every SKILL.md comes first, in case the other files pass a limit. */
export async function readSkillTexts(client: Client, skills: readonly Skill[]): Promise<SkillTexts> {
  const files = [...skills, ...skills.flatMap(({ resources }) => objectsIn(resources))];
  const uris = [...new Set(files.map(({ uri }) => String(uri)))];
  const texts = new Map<string, string>();
  const deadline = performance.now() + limits.walkMs;
  let bytes = 0;
  for (const uri of uris.slice(0, limits.walkedItems)) {
    if (bytes > limits.walkedBytes || performance.now() > deadline) break;
    const result = await client.readResource(uri).catch(() => undefined);
    const text = result?.contents.map(textIn).join('\n');
    bytes += text?.length ?? 0;
    if (text !== undefined) texts.set(uri, text);
  }
  return { texts, unread: uris.filter((uri) => !texts.has(uri)) };
}
