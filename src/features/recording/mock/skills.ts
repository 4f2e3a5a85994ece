// A file with a masked secret no longer has its recorded digest, so a client would refuse it.
import { isObject, type JsonObject, objectsIn } from '../../../common/json.ts';
import { digestOf } from '../../../protocol/skills.ts';
import { hasPlaceholder } from '../secrets/placeholders.ts';
import { type RequestIndex, type Secrets, withSecrets } from './request-index.ts';

/** A result of `skills/list` or `skills/get`, whose manifests describe such files as the mock serves them. */
export function withMaskedDigests(result: JsonObject, { script, reads }: RequestIndex, secrets: Secrets): JsonObject {
  function correctFile(file: unknown): unknown {
    if (!isObject(file)) return file;
    const read = reads.get(file.uri);
    const outcome = read && script.outcomeOf(read);
    const [{ text } = {}] = outcome && 'result' in outcome ? objectsIn(outcome.result.contents) : [];
    if (typeof text !== 'string' || !hasPlaceholder(text)) return file;
    const bytes = Buffer.from(String(withSecrets(text, secrets)));
    return { ...file, digest: digestOf(bytes), size: bytes.length };
  }
  const correct = (skill: unknown): unknown =>
    isObject(skill) && Array.isArray(skill.resources)
      ? { ...skill, resources: skill.resources.map(correctFile) }
      : skill;
  const { skills, skill } = result;
  return Array.isArray(skills) ? { ...result, skills: skills.map(correct) } : { ...result, skill: correct(skill) };
}
