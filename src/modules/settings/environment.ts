import { dirname, join } from 'node:path';
import { usageError } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { fromText } from '../../schema/from-text.ts';
import { toDate } from '../../schema/marks.ts';
import { defaultsFiller, transformer } from '../../schema/transform.ts';
import { compileValidator, type ValidatorCache } from '../../schema/validator.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { describePlace, loadError, type Setting } from '../manifest.ts';
import { assignmentsIn } from './env-files.ts';
import { type EnvSnapshot, type ProjectVariables, variableName, variablesOf } from './variables.ts';

const BOOLEAN_WORDS = new Map([
  ...['true', '1', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', '0', 'no', 'off'].map((word) => [word, false] as const),
]);

/** A constructor's arguments. Messages name variables and never show their values. */
export type ArgumentsFor = (file: string, settings: Setting[]) => unknown[];

/** Builds constructor arguments from environment variables, for one generation of the modules. */
export function constructorArguments(
  variables: ProjectVariables,
  snapshot: EnvSnapshot,
  secrets: Redactor,
  validators: ValidatorCache,
): ArgumentsFor {
  for (const { name, value } of assignmentsIn(snapshot.files)) secrets.addSetting(name, value);

  /** Fills in defaults and converts dates, as for a tool's argument. */
  const completed = (schema: JsonObject, value: unknown): unknown =>
    transformer(schema, toDate, validators)(defaultsFiller(schema, validators)?.(value) ?? value);

  return (file, settings) => {
    const fromFiles = variablesOf(file, snapshot);
    const given = settings.map((setting) => {
      const variable = variableName(file, setting.name);
      // Hosts and CI pass an unset variable on as an empty one.
      const text = variables.real[variable] || fromFiles.get(variable)?.value || undefined;
      return { ...setting, variable, text };
    });
    const missing = given.filter(({ required, text }) => required && text === undefined);
    if (missing[0]) {
      const names = missing.map(({ variable }) => variable).join(', ');
      const message = `${describePlace(missing[0].place)}: The constructor needs the environment variable${missing.length > 1 ? 's' : ''} ${names}.`;
      const where = variables.given ? 'the env option' : join(snapshot.project.envFolder ?? dirname(file), '.env');
      throw usageError('module.missing-variable', message, `Set ${names} in the environment or in ${where}.`);
    }
    return given.map(({ variable, text, schema, place }) => {
      if (text === undefined) return schema?.default === undefined ? undefined : completed(schema, schema.default);
      if (!schema)
        throw loadError(place, `${variable} is set, but that parameter's type has no JSON form.`, `Unset ${variable}.`);
      secrets.addSetting(variable, text);
      const value = typedValue(schema, text);
      const issue = compileValidator(schema, validators)(value);
      if (issue)
        throw loadError(
          place,
          `${variable}${issue.path} ${issue.problem}.`,
          `Correct ${variable}. Write a list or an object as JSON.`,
        );
      return completed(schema, value);
    });
  };
}

const typedValue = (schema: JsonObject, text: string): unknown =>
  (schema.type === 'boolean' ? BOOLEAN_WORDS.get(text.toLowerCase()) : undefined) ?? fromText(schema, schema, text);
