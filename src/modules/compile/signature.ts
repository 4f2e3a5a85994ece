// A method's parameters, as a schema.
import type {
  Expression,
  ParameterDeclaration,
  Program,
  Signature,
  TupleTypeReference,
  Type,
  TypeChecker,
} from 'typescript';
import { isObject, type JsonObject, own } from '../../common/json.ts';
import { didYouMean } from '../../common/suggest.ts';
import { isUntyped } from '../../schema/members.ts';
import { walkSchema } from '../../schema/walk.ts';
import { loadError, loadWarning, type Member } from '../manifest.ts';
import { isEnforced, valueDocs } from './constraints.ts';
import { parseParamTag } from './doc-comment.ts';
import { inlineDocs, type PlacedTag } from './docs.ts';
import { anyOf, mayBeAbsent } from './type-parts.ts';
import { SchemaWriter } from './type-schema.ts';
import { ts } from './typescript.ts';

export interface Parameter {
  name: string;
  /** One for each overload that has it. */
  forms: [ParameterForm, ...ParameterForm[]];
  declaration: ParameterDeclaration;
  optional: boolean;
}

interface ParameterForm {
  type: Type;
  declaration: ParameterDeclaration;
}

const isRest = ({ declaration }: Parameter): boolean => declaration.dotDotDotToken !== undefined;

export function parametersOf(checker: TypeChecker, signature: Signature): Parameter[] {
  return signature.parameters.flatMap((symbol, index) => {
    const declaration = symbol.valueDeclaration;
    if (!declaration || !ts.isParameter(declaration)) return [];
    const type = checker.getTypeOfSymbol(symbol);
    const mayBeEmpty =
      declaration.dotDotDotToken && !(checker.isTupleType(type) && (type as TupleTypeReference).target.minLength);
    const optional = Boolean(declaration.initializer || mayBeEmpty || declaration.questionToken) || mayBeAbsent(type);
    const name = ts.isIdentifier(declaration.name) ? symbol.name : `input${index || ''}`;
    return [{ name, forms: [{ type, declaration }], declaration, optional }];
  });
}

/** An overloaded method takes what its implementation takes, unless that says only `any` or `...args`. */
export function overloadedParameters(
  checker: TypeChecker,
  implementation: Signature,
  overloads: readonly Signature[],
): Parameter[] {
  const declared = parametersOf(checker, implementation);
  const isVague = ({ forms: [{ type }], declaration }: Parameter): boolean =>
    Boolean(type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown) || declaration.dotDotDotToken);
  if (!declared.some(isVague)) return declared;

  const lists = overloads.map((overload) => parametersOf(checker, overload));
  const longest = lists.reduce((most, list) => (list.length > most.length ? list : most));
  const merged = longest.map((parameter, index): Parameter => {
    const others = lists.filter((list) => list !== longest).map((list) => list[index]);
    return {
      ...parameter,
      forms: [parameter.forms[0], ...others.flatMap((other) => other?.forms ?? [])],
      optional: parameter.optional || others.some((other) => !other || other.optional),
    };
  });
  return lists.flat().some(isRest) ? declared : merged;
}

/** The value of an initialiser that is a plain literal. */
function literalOf(checker: TypeChecker, initializer: Expression | undefined): unknown {
  if (!initializer) return undefined;
  if (initializer.kind === ts.SyntaxKind.TrueKeyword) return true;
  if (initializer.kind === ts.SyntaxKind.FalseKeyword) return false;
  const type = checker.getTypeAtLocation(initializer);
  return type.isStringLiteral() || type.isNumberLiteral() ? type.value : undefined;
}

/**
 * With no type annotation, `= null` and `= []` should not restrict the argument, although the checker infers that they
 * do.
 */
function placeholderSchema(declaration: ParameterDeclaration): JsonObject | undefined {
  const { type, initializer } = declaration;
  if (!initializer || type || ts.getJSDocType(declaration)) return undefined;
  if (initializer.kind === ts.SyntaxKind.NullKeyword || initializer.getText() === 'undefined') return {};
  return ts.isArrayLiteralExpression(initializer) && initializer.elements.length === 0
    ? { type: 'array', items: {} }
    : undefined;
}

/** A parameter's own schema, with its default and the comment written directly before it. */
export function parameterSchema(program: Program, writer: SchemaWriter, { forms, declaration }: Parameter): JsonObject {
  const schema =
    placeholderSchema(declaration) ?? anyOf(forms.map((form) => writer.writeDeclared(form.type, form.declaration)));
  const value = literalOf(program.getTypeChecker(), declaration.initializer);
  if (value !== undefined) schema.default = value;
  writer.applyDocs(schema, valueDocs(declaration));
  return schema;
}

/** Applies `@param filter.status …` to the property at that path, which an object parameter's own name may lead. */
export function applyParamTag(writer: SchemaWriter, root: JsonObject, tag: PlacedTag, isFlattened: boolean): void {
  const { name, text } = parseParamTag(tag.text);
  const docs = inlineDocs(text, tag.place);
  const propertiesIn = (schema: unknown): JsonObject => {
    if (!isObject(schema)) return {};
    if (Array.isArray(schema.anyOf)) return Object.assign({}, ...schema.anyOf.map(propertiesIn));
    return isObject(schema.properties) ? schema.properties : propertiesIn(schema.items);
  };
  const find = (path: string[]): unknown => path.reduce<unknown>((schema, key) => own(propertiesIn(schema), key), root);
  const path = name.replaceAll('[]', '').split('.');
  const target = find([name]) ?? find(path) ?? (isFlattened && path.length > 1 ? find(path.slice(1)) : undefined);
  // TypeScript reads `@param {string} args.name` only after a line for `args` itself.
  const isTypedHere = /^\{[^@]/.test(tag.text) && isUntyped(find(path.slice(0, 1)));
  const untypedFix = isTypedHere ? `Write @param {Object} ${path[0]} on the line before its properties.` : undefined;
  if (isObject(target)) writer.applyDocs(target, docs);
  else if (docs.tags.some((each) => isEnforced(each, writer.module))) {
    const names = Object.keys(propertiesIn(root));
    const fix = untypedFix ?? didYouMean(name, names) ?? `Name one of: ${names.join(', ')}.`;
    throw loadError(tag.place, `@param ${name} sets constraints but names no parameter.`, fix);
  } else if (untypedFix) writer.warnings.push(loadWarning(tag.place, `@param ${name} is not checked.`, untypedFix));
}

/** A property that has a default need not be given. */
function relaxRequired(root: JsonObject): void {
  for (const { schema } of walkSchema(root)) {
    const { properties, required } = schema;
    if (!isObject(properties) || !Array.isArray(required)) continue;
    const needed = required.filter((name) => !('default' in (properties[name] as JsonObject)));
    if (needed.length > 0) schema.required = needed;
    else delete schema.required;
  }
}

/**
 * The object type whose properties are the arguments. Hosts refuse a union at the root, so a union stays a named
 * argument.
 */
function flattened(parameters: Parameter[], [schema]: JsonObject[]): JsonObject | undefined {
  const [first, ...rest] = parameters;
  // In Photon's `(params: { key: string } | string, value?: string)`, all but the object is for callers in code.
  const isShorthand =
    first?.name === 'params' && Array.isArray(schema?.anyOf) && rest.every(({ optional }) => optional);
  const forms = isShorthand ? (schema.anyOf as JsonObject[]) : schema && rest.length === 0 ? [schema] : [];
  const [object, ...more] = forms.filter(({ type, anyOf }) => type === 'object' && !anyOf);
  return more.length === 0 ? object : undefined;
}

export function inputOf(
  program: Program,
  module: string,
  parameters: Parameter[],
  tags: PlacedTag[],
): { schema: JsonObject; passing: Pick<Member, 'positional' | 'hasFallback'>; warnings: string[] } {
  const checker = program.getTypeChecker();
  const writer = new SchemaWriter(program, 'input', module);
  const schemas = parameters.map((parameter) => parameterSchema(program, writer, parameter));
  const only = flattened(parameters, schemas);
  const isFlattened = only !== undefined;
  const root: JsonObject = only ?? {
    type: 'object',
    properties: Object.fromEntries(parameters.map(({ name }, index) => [name, schemas[index]])),
    required: parameters.filter(({ optional }) => !optional).map(({ name }) => name),
    additionalProperties: false,
  };

  const first = parameters[0]?.declaration;
  const bindings = isFlattened && first && ts.isObjectBindingPattern(first.name) ? first.name.elements : [];
  for (const { propertyName, name, initializer } of bindings) {
    const property = own(root.properties as JsonObject, (propertyName ?? name).getText());
    const value = literalOf(checker, initializer);
    if (isObject(property) && value !== undefined) property.default = value;
  }
  for (const tag of tags) if (tag.name === 'param') applyParamTag(writer, root, tag, isFlattened);
  relaxRequired(root);

  const passing = isFlattened
    ? { hasFallback: first?.initializer !== undefined }
    : { positional: parameters.map((parameter) => ({ name: parameter.name, isRest: isRest(parameter) })) };
  return { schema: writer.finish(root), passing, warnings: writer.warnings };
}
