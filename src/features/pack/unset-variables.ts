// A host gives a bundle only the variables of its form. This finds the others that the server may need.
import { isServeSetting, type Variables } from '../../modules/settings/process-env.ts';
import type { ProjectVariables } from '../../modules/settings/variables.ts';
import { isBasicVariable } from '../../transport/start-command.ts';
import type { PackedSetting } from './format.ts';
import type { OwnCode } from './own-code.ts';
import { valuesInFiles } from './settings.ts';
import type { Uncarried } from './uncarried.ts';

export interface UnsetVariables {
  problems: Uncarried[];
  /** Takes them from the check's environment. */
  withheld: Variables;
}

export function findUnsetVariables(
  code: OwnCode,
  variables: ProjectVariables,
  settings: PackedSetting[],
): UnsetVariables {
  const isUnset = (name: string): boolean =>
    !isBasicVariable(name) && !isServeSetting(name) && !settings.some(({ variable }) => variable === name);
  const inFiles = valuesInFiles(variables);
  const reads = code.variables.filter(({ name }) => isUnset(name));
  const unread = Object.keys(inFiles).filter((name) => isUnset(name) && !reads.some((read) => read.name === name));
  const fix = 'Take it as a constructor parameter, which becomes a field of the form.';
  const problems = reads.flatMap(({ name, place, hasFallback }): Uncarried | [] => {
    const isSetHere = Boolean(inFiles[name] ?? variables.real[name]);
    if (hasFallback && !isSetHere) return [];
    return { place, problem: `${name} is never set in a bundle.`, fix, isCertain: isSetHere && !hasFallback };
  });
  if (unread.length > 0)
    problems.push({
      place: { file: variables.atStart.project.folder },
      problem: `A bundle has no .env, so it lacks ${unread.join(', ')}.`,
      fix: 'If a package reads one, take it as a constructor parameter and pass it to that package.',
      isCertain: false,
    });
  const names = [...reads.map(({ name }) => name), ...unread];
  return { problems, withheld: Object.fromEntries(names.map((name) => [name, undefined])) };
}
