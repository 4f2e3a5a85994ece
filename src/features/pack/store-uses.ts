// What in a project keeps state in the store.
import { readFileSync } from 'node:fs';
import type { ClassManifest, Member } from '../../modules/manifest.ts';
import type { CompiledProject } from './format.ts';

type Uses = CompiledProject['storeUses'];

const TAGS = { lock: '@locked', cacheMs: '@cached', throttle: '@throttled', task: '@async', payloadSchema: '@event' };
/** In a class, `this.memory`. In a plain definition, `call.memory` or a field such as `lock:`. */
const IN_CODE =
  /\b(?:this|call|context|ctx)\.(?:memory|handles|withLock|becomeTask|publish)\b|\b(?:cacheMs|throttle|task|lock)(?=: *['"\d{t])/;

const ofMember = ({ definition, times, place }: Member): Uses => [
  ...Object.entries(TAGS).flatMap(([field, what]) => (definition[field] ? { what, place } : [])),
  ...(times ? [{ what: '@scheduled', place }] : []),
];

function ofClass({ state, storedSettings, members }: ClassManifest, file: string): Uses {
  return [
    ...(state ? [{ what: '@stateful', place: { file } }] : []),
    ...(storedSettings ? [{ what: 'settings', place: storedSettings.tool.place }] : []),
    ...members.flatMap(ofMember),
  ];
}

const ofSource = (file: string): Uses =>
  readFileSync(file, 'utf8')
    .split('\n')
    .flatMap((text, index) => {
      const what = /^\s*(\/\/|\/?\*)/.test(text) ? undefined : IN_CODE.exec(text)?.[0];
      return what ? { what, place: { file, line: index + 1 } } : [];
    });

export const storeUsesOf = (files: string[], classes: (ClassManifest | null)[], sources: string[]): Uses => [
  ...files.flatMap((file, index) => (classes[index] ? ofClass(classes[index], file) : [])),
  ...sources.filter((file) => !file.endsWith('.json')).flatMap(ofSource),
];
