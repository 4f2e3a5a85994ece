// The variables that a project's constructors read, and the values that the check starts it with.
import { textOf } from '../../common/text.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import { assignmentsIn } from '../../modules/settings/env-files.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { type ProjectVariables, variableName, variablesOf } from '../../modules/settings/variables.ts';
import { ValueGenerator } from '../../schema/values/generator.ts';
import { isSecretName, isWriteOnly } from '../../secrets/names.ts';
import { IN_MEMORY } from '../../store/store.ts';
import type { PackedSetting } from './format.ts';

export function settingsOf(files: string[], classes: (ClassManifest | null)[]): PackedSetting[] {
  const all = files.flatMap((file, index) =>
    (classes[index]?.settings ?? []).map(({ name, required, schema }) => {
      const variable = variableName(file, name);
      return { variable, name, required, schema, isSecret: isSecretName(name) || isWriteOnly(schema ?? {}) };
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

export function checkVariables({ atStart, real }: ProjectVariables, settings: PackedSetting[]): CheckVariables {
  const ofModules = atStart.project.files.flatMap((file) => [...variablesOf(file, atStart).values()]);
  const inFiles = [...assignmentsIn(atStart.files), ...ofModules].filter(({ name }) => !real[name]);
  const fromFiles: Variables = Object.fromEntries(inFiles.map(({ name, value }) => [name, value]));
  const unset = settings.filter(({ variable, required }) => required && !real[variable] && !fromFiles[variable]);
  const forSource = { ...Object.fromEntries(unset.map((each) => [each.variable, sampleOf(each)])), ...APART };
  return { forSource, forOutput: { ...fromFiles, ...forSource }, madeUp: unset.map(({ variable }) => variable) };
}
