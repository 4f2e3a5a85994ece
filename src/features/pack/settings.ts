// The variables that a project's constructors read, and the values that the check starts it with.

import type { JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import { assignmentsIn } from '../../modules/settings/env-files.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { type ProjectVariables, variableName, variablesOf } from '../../modules/settings/variables.ts';
import { ValueGenerator } from '../../schema/values/generator.ts';
import { Detector } from '../../secrets/detector.ts';
import { isSecretName, isWriteOnly, snakeCase } from '../../secrets/names.ts';
import { IN_MEMORY } from '../../store/store.ts';
import type { PackedSetting } from './format.ts';

/** Addresses that mostly hold a password or a key. */
const ADDRESS_WITH_SECRET =
  /(^|_)(conn(ection)?_str(ing)?|web_?hook(_ur[li])?|(database|db|connection|postgres(ql)?|pg|mysql|mongo(db)?|redis|amqp|rabbitmq|broker|smtp|proxy)_ur[li])$/;

function isSecret(name: string, schema: JsonObject, value = ''): boolean {
  const words = snakeCase(name);
  // As the end of a variable's name, `pat` and `stripe_key` say more than they do as a field's.
  const byName = isSecretName(`A_${words.toUpperCase()}`) || ADDRESS_WITH_SECRET.test(words);
  const mayBeText = !/^(number|integer|boolean)$/.test(String(schema.type)) && !schema.enum;
  return isWriteOnly(schema) || isSecretName(name) || (mayBeText && byName) || new Detector().find(value).length > 0;
}

/** What the project's `.env` files set, unless the real environment does. */
export function valuesInFiles({ atStart, real }: ProjectVariables): Variables {
  const ofModules = atStart.project.files.flatMap((file) => [...variablesOf(file, atStart).values()]);
  const inFiles = [...assignmentsIn(atStart.files), ...ofModules].filter(({ name }) => !real[name]);
  return Object.fromEntries(inFiles.map(({ name, value }) => [name, value]));
}

export function settingsOf(variables: ProjectVariables, classes: (ClassManifest | null)[]): PackedSetting[] {
  const values = { ...variables.real, ...valuesInFiles(variables) };
  const all = variables.atStart.project.files.flatMap((file, index) =>
    (classes[index]?.settings ?? []).map(({ name, required, schema }) => {
      const variable = variableName(file, name);
      return { variable, name, required, schema, isSecret: isSecret(name, schema ?? {}, values[variable]) };
    }),
  );
  return [...new Map(all.map((setting) => [setting.variable, setting])).values()];
}

const sampleOf = ({ name, schema = {} }: PackedSetting): string =>
  textOf(new ValueGenerator(schema, name).make({ allOf: [schema] }, name, 'required'));

/** The check must not touch the user's store, collector or model provider. */
const APART: Variables = { MCPRIG_STORE: IN_MEMORY, OTEL_SDK_DISABLED: 'true', MCPRIG_SAMPLING_PROVIDER: ' ' };

export interface CheckVariables {
  forSource: Variables;
  /** The output has no `.env`, so these have its values too. */
  forOutput: Variables;
  /** The required settings that are set nowhere, as in an image's build. */
  madeUp: string[];
}

export function checkVariables(variables: ProjectVariables, settings: PackedSetting[]): CheckVariables {
  const { real } = variables;
  const fromFiles = valuesInFiles(variables);
  const unset = settings.filter(({ variable, required }) => required && !real[variable] && !fromFiles[variable]);
  const forSource = { ...Object.fromEntries(unset.map((each) => [each.variable, sampleOf(each)])), ...APART };
  return { forSource, forOutput: { ...fromFiles, ...forSource }, madeUp: unset.map(({ variable }) => variable) };
}
