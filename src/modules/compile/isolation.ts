// Reads `@isolated`. A thread has its own instance of the class, so this finds the fields that the method uses, and
// refuses one whose changes would be lost or missed.
import type { Program, Type } from 'typescript';
import { limits } from '../../common/limits.ts';
import { type ClassManifest, loadError } from '../manifest.ts';
import { isSwitchedOff } from './doc-comment.ts';
import type { PlacedTag } from './docs.ts';
import { holdsData, membersOf, plainFieldsOf, storedNamesOf, usesFrom } from './field-uses.ts';
import { placeOf } from './program.ts';

/** The cap that the tag gives, or nothing if the tag is turned off. */
export function memoryCapOf(tag: PlacedTag): number | undefined {
  if (isSwitchedOff(tag)) return undefined;
  const text = tag.text.split('\n', 1)[0]?.trim();
  if (!text) return limits.isolatedBytes;
  const [, amount, unit = ''] = /^(\d{1,5}(?:\.\d+)?) ?([MG])i?B$/i.exec(text) ?? [];
  const mebibytes = Math.round(Number(amount) * (unit.toUpperCase() === 'G' ? 1024 : 1));
  if (mebibytes >= 64) return mebibytes * 1024 * 1024;
  if (/^[\d.]+$/.test(text))
    throw loadError(
      tag.place,
      `The memory limit "${text}" in @${tag.spelling} has no unit.`,
      'Add MB or GB, as in @isolated 512MB.',
    );
  const message = `"${text}" in @${tag.spelling} is not a memory limit of 64MB or more.`;
  throw loadError(tag.place, message, 'Write it like @isolated 2GB, or with nothing after it.');
}

/** Completes the `isolation` of each of the class's members that has one. */
export function checkIsolation(program: Program, type: Type, manifest: ClassManifest): void {
  const stored = storedNamesOf(manifest);
  for (const { method, isStatic, isolation } of manifest.members) {
    if (!isolation) continue;
    const members = membersOf(program, type, isStatic);
    const uses = usesFrom(members, [method]);
    const catalog = uses.find(({ name }) => name === 'catalog' && !members.get(name)?.length);
    if (catalog)
      throw loadError(
        placeOf(catalog.node),
        `The @isolated method ${method} cannot use this.catalog, since a function cannot leave its thread.`,
        'Change the catalog in a method without the tag.',
      );
    const isUsed = (name: string, among = uses): boolean => among.some((use) => (use.name ?? name) === name);
    const withStart = usesFrom(members, [method, 'onInitialize']);
    // They are copied together, since two of them may share an object.
    isolation.storedFields = !isStatic && stored.some((name) => isUsed(name, withStart)) ? stored : [];
    for (const { name, field, writes } of plainFieldsOf(program, members, manifest, isStatic)) {
      if (!isUsed(name)) continue;
      const [write] = writes;
      if (write)
        throw loadError(
          placeOf(write),
          `This changes the field ${name}, but the @isolated method ${method} has a copy of it in each thread.`,
          `${isStatic ? 'Use' : 'Mark the class @stateful, use'} this.memory, or mark the field /** @transient */ if each thread may have its own.`,
        );
      if (holdsData(program, field) && !name.startsWith('#')) isolation.constantFields.push(name);
    }
  }
}
