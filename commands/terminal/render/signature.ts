import { exactJson, isObject, type JsonObject } from '../../../src/common/json.ts';
import { clip } from '../../../src/common/text.ts';
import { propertiesOf } from '../../../src/schema/from-text.ts';

function fields(schema: JsonObject, depth: number): string[] {
  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  return Object.entries(propertiesOf(schema)).map(([name, property]) => {
    const fallback = isObject(property) && 'default' in property ? ` = ${clip(exactJson(property.default), 30)}` : '';
    return `${name}${required.includes(name) ? '' : '?'}: ${typeName(property, depth)}${fallback}`;
  });
}

/** A schema as a short TypeScript type. Objects are expanded `depth` levels deep. */
export function typeName(schema: unknown, depth = 1): string {
  if (!isObject(schema)) return 'any';
  if (typeof schema.$ref === 'string') return schema.$ref.split('/').at(-1) ?? 'any';
  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) return clip(values.map((value) => exactJson(value)).join(' | '), 80);
  const union = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(union)) return [...new Set(union.map((branch) => typeName(branch, depth)))].join(' | ');
  if (schema.type === 'array') {
    const item = typeName(schema.items, depth);
    return item.includes(' | ') && !item.startsWith('{') ? `(${item})[]` : `${item}[]`;
  }
  const members = schema.type === 'object' && depth > 0 ? fields(schema, depth - 1) : [];
  return members.length > 0
    ? `{ ${members.join(', ')} }`
    : [schema.type ?? 'any']
        .flat()
        .map((type) => (typeof type === 'string' ? type : 'any'))
        .join(' | ');
}

export const parameterList = (schema: unknown): string => `(${isObject(schema) ? fields(schema, 1).join(', ') : ''})`;
