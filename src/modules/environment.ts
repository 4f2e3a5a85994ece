import { dirname, join } from 'node:path';
import { usageError } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { fromText } from '../protocol/json-schema/from-text.ts';
import { defaultsFiller, transformer } from '../protocol/json-schema/transform.ts';
import { compileValidator, type ValidatorCache } from '../protocol/json-schema/validator.ts';
import type { Redactor } from '../secrets/redactor.ts';
import { toDate } from './class-form.ts';
import { moduleName, type Project } from './discover.ts';
import { type EnvFiles, readEnvFiles } from './env-files.ts';
import { describePlace, loadError, type Setting } from './manifest.ts';

export type Variables = Record<string, string | undefined>;

const BOOLEAN_WORDS = new Map([
  ...['true', '1', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', '0', 'no', 'off'].map((word) => [word, false] as const),
]);

const variableName = (file: string, parameter: string): string =>
  `${moduleName(file)}_${parameter.replace(/^_+/, '').replace(/([a-z\d])([A-Z])/g, '$1_$2')}`
    .replace(/[^a-z\d]+/gi, '_')
    .toUpperCase();

/** The process's variables, and under them the `.env` files beside the modules. */
export class Environment {
  readonly #secrets: Redactor;
  readonly #validators: ValidatorCache;
  /** As they were before any `.env` was read, so that a reload can tell the two apart. */
  readonly #real: Variables;
  readonly #readsFiles: boolean;
  #files: EnvFiles = new Map();
  #shared: Variables | undefined;
  #exported: string[] = [];

  /** With `given`, no file is read and the process's variables are left as they are. */
  constructor(secrets: Redactor, validators: ValidatorCache, given?: Variables) {
    this.#real = { ...process.env, ...given };
    this.#readsFiles = !given;
    this.#secrets = secrets;
    this.#validators = validators;
    secrets.addSecretsOf(this.#real);
  }

  read(project: Project): EnvFiles {
    return this.#readsFiles ? readEnvFiles(project) : new Map();
  }

  /** Puts these into `process.env`, in place of the last. The file in `servedFolder` is for every module. */
  use(files: EnvFiles, servedFolder: string): void {
    this.#files = files;
    this.#shared = files.get(servedFolder);
    for (const name of this.#exported.splice(0)) delete process.env[name];
    for (const [name, value = ''] of [...this.#files.values()].flatMap((variables) => Object.entries(variables))) {
      this.#secrets.add(name, value);
      if (process.env[name] !== undefined) continue;
      process.env[name] = value;
      this.#exported.push(name);
    }
  }

  /** The constructor's arguments. Messages name variables and never show their values. */
  argumentsFor(file: string, settings: Setting[]): unknown[] {
    const given = settings.map((setting) => {
      const variable = variableName(file, setting.name);
      // Hosts and CI pass an unset variable on as an empty one.
      const text =
        this.#real[variable] || this.#files.get(dirname(file))?.[variable] || this.#shared?.[variable] || undefined;
      return { ...setting, variable, text };
    });
    const missing = given.filter(({ required, text }) => required && text === undefined);
    if (missing[0]) {
      const names = missing.map(({ variable }) => variable).join(', ');
      const message = `${describePlace(missing[0].place)}: The constructor needs the environment variable${missing.length > 1 ? 's' : ''} ${names}.`;
      const where = this.#readsFiles ? join(dirname(file), '.env') : 'the env option';
      throw usageError('module.missing-variable', message, `Set ${names} in the environment or in ${where}.`);
    }
    return given.map(({ variable, text, schema, place }) => {
      if (text === undefined)
        return schema?.default === undefined ? undefined : this.#completed(schema, schema.default);
      if (!schema)
        throw loadError(place, `${variable} is set, but that parameter's type has no JSON form.`, `Unset ${variable}.`);
      this.#secrets.add(variable, text);
      const value = typedValue(schema, text);
      const issue = compileValidator(schema, this.#validators)(value);
      if (issue)
        throw loadError(
          place,
          `${variable}${issue.path} ${issue.problem}.`,
          `Correct ${variable}. Write a list or an object as JSON.`,
        );
      return this.#completed(schema, value);
    });
  }

  /** A setting gets its defaults and its dates as an argument does. */
  #completed(schema: JsonObject, value: unknown): unknown {
    const filled = defaultsFiller(schema, this.#validators)?.(value) ?? value;
    return transformer(schema, toDate, this.#validators)(filled);
  }
}

const typedValue = (schema: JsonObject, text: string): unknown =>
  (schema.type === 'boolean' ? BOOLEAN_WORDS.get(text.toLowerCase()) : undefined) ?? fromText(schema, schema, text);
