// A value may be written as plain text before anything shows it to be a secret. The file is then masked again.
import { isObject, parseStructure, stringify } from '../../../common/json.ts';
import { Redactor } from '../../../secrets/redactor.ts';
import { isEchoMasked } from '../../../secrets/values.ts';
import type { Appender } from '../file/appender.ts';
import { type Event, problemOf } from '../file/format.ts';
import { conversationOf, type Line, Recording } from '../file/recording.ts';
import { inPlaceOf, isFinished, rewrite } from '../file/rewrite.ts';
import { isWord, Masker, UNLISTED } from '../secrets/masker.ts';
import { Vault } from '../secrets/vault.ts';
import { masked } from './lines.ts';

/** Any other character can be escaped in many ways in nested JSON, so a plain text search could miss it. */
const NEVER_ESCAPED = /^[\w.~=:@-]*$/;

/** Masks `secrets`, which `masker` has just learnt, wherever the file holds them. */
export function maskLateSecrets(appender: Appender, masker: Masker, secrets: Vault['learnt']): void {
  const sought = new Vault();
  // Other conversations may be used as tests. Common words and values masked only as a precaution stay unmasked there.
  const forOthers = new Masker(new Redactor());
  for (const [name, value] of secrets) {
    sought.set(name, value);
    if (!isWord(value) && !name.startsWith(UNLISTED)) forOthers.vault.set(name, value);
  }
  if (!secrets.some(([, value]) => isEchoMasked(value))) return;
  const mayBeEscaped = secrets.some(([, value]) => !NEVER_ESCAPED.test(value));

  const changed = ({ bytes }: Line): string | undefined => {
    const text = bytes.toString();
    if (!(mayBeEscaped && text.includes('\\')) && sought.replace(text) === text) return undefined;
    const lineMasker = appender.wrote(conversationOf(bytes)) ? masker : forOthers;
    const entry = parseStructure(text.trim());
    if (isObject(entry) && !('in' in entry)) return undefined;
    const isEvent = isObject(entry) && !problemOf(entry);
    const before = isEvent ? stringify(entry) : text.trimEnd();
    const after = isEvent ? stringify(masked(entry as unknown as Event, lineMasker)) : lineMasker.vault.replace(before);
    return after === before ? undefined : inPlaceOf(bytes, after);
  };

  const holdsAny = Recording.read(appender.path, (file) => {
    for (const line of file.lines()) if (changed(line) !== undefined) return true;
    return false;
  });
  if (!holdsAny) return;
  appender.close();
  rewrite(appender.path, function* (file) {
    for (const line of file.lines()) if (isFinished(line)) yield changed(line) ?? line.bytes;
  });
}
