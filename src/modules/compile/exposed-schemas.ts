// Lets the server read the schemas that types are inferred from, even those that no file exports or imports as a value.
import { walkSchema } from '../../schema/walk.ts';
import { type ClassManifest, inferredMarkOf, type SchemaSource, schemaKey } from '../manifest.ts';

/** The bundle exports this table of functions as `schemas`. */
export const SCHEMAS = '__mcprig_schemas';

export function schemaSourcesOf(classes: (ClassManifest | null)[]): SchemaSource[] {
  const marked = classes.flatMap((manifest) => [
    ...(manifest?.members.flatMap(({ markedInput, markedOutput }) => [markedInput, markedOutput]) ?? []),
    manifest?.storedSettings?.tool.markedInput,
    ...(manifest?.settings.map(({ schema }) => schema) ?? []),
  ]);
  const sources = marked
    .flatMap((root) => (root ? [...walkSchema(root)] : []))
    .flatMap(({ schema }) => inferredMarkOf(schema)?.source ?? []);
  return [...new Map(sources.map((source) => [schemaKey(source), source])).values()];
}

function exposing(source: SchemaSource, index: number, file: string): string {
  const { from, path } = source;
  const namespace = `${SCHEMAS}${index}`;
  const [first, ...rest] = from ? [namespace, ...path] : path;
  const schema = `${first}${rest.map((key) => `[${JSON.stringify(key)}]`).join('')}`;
  return `
    ;${from ? `import * as ${namespace} from ${JSON.stringify(from)};` : ''}
    ${SCHEMAS}[${JSON.stringify(schemaKey({ ...source, file }))}] = () => ${schema};`;
}

/** Code for the end of a file, which adds that file's schemas to the table. */
export const exposingCode = (file: string, sources: SchemaSource[], portable = file): string =>
  sources.map((source, index) => (source.file === file ? exposing(source, index, portable) : '')).join('');
