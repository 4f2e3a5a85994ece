// Describes each module's class. After an edit, only those that it can have changed.
import type { ClassManifest, Inputs } from '../manifest.ts';
import { describeClass } from './class.ts';
import { withPageTexts } from './pages.ts';
import { createProgram } from './program.ts';
import type { Sources } from './sources.ts';

/** The ways in which a file changes the types of files that do not import it. */
const REACHES_OUT = /\bdeclare\b|<reference\b/;

interface Described {
  classes: Map<string, ClassManifest | null>;
  inputs: Inputs;
  /** The modules whose text matters to no other. */
  loners: Set<string>;
}

let last: Described | undefined;

/** The last result, as far as it holds. Any change but one to a loner's text may reach every class. */
function stillValid({ inputs, loners }: Omit<Described, 'classes'>, before: Described): Described['classes'] {
  const valid = new Map(before.classes);
  for (const path of Object.keys({ ...before.inputs, ...inputs })) {
    if (inputs[path] === before.inputs[path]) continue;
    if (!loners.has(path) || !before.loners.has(path)) return new Map();
    valid.delete(path);
  }
  return valid;
}

export function describeClasses(files: string[], sources: Sources): (ClassManifest | null)[] {
  const { program, imported } = createProgram(files, sources);
  // A copy, without the pages that are read below: no type depends on them.
  const inputs = { ...sources.inputs };
  const loners = new Set(files.filter((file) => !imported.has(file) && !REACHES_OUT.test(sources.text(file) ?? '')));
  const valid = last && stillValid({ inputs, loners }, last);
  const classes = new Map(files.map((file) => [file, valid?.get(file) ?? describeClass(program, file) ?? null]));
  last = { classes, inputs, loners };
  return [...classes.values()].map((manifest) => manifest && withPageTexts(manifest, sources));
}
