// A method's parameters and return type, as schemas.
import type {
  Expression,
  Node,
  ParameterDeclaration,
  Program,
  Signature,
  SignatureDeclaration,
  Type,
  TypeChecker,
  TypeReference,
} from 'typescript';
import { isObject, type JsonObject, own } from '../../common/json.ts';
import { didYouMean } from '../../common/suggest.ts';
import { BLOCK_KEYS, CONTENT_TYPES } from '../../protocol/shapes/content.ts';
import { TOOL_RESULT_KEYS } from '../../protocol/shapes/features.ts';
import { loadError, type Member } from '../manifest.ts';
import { applyDocs } from './constraints.ts';
import { parseParamTag } from './doc-comment.ts';
import { docsOf, inlineDocs, type PlacedTag } from './docs.ts';
import { placeOf } from './program.ts';
import { requireResolved } from './resolution.ts';
import { mayBeAbsent, membersOf, presentMembersOf, SchemaWriter } from './type-schema.ts';
import { ts } from './typescript.ts';

export interface Parameter {
  name: string;
  type: Type;
  declaration: ParameterDeclaration;
  optional: boolean;
}

export function parametersOf(checker: TypeChecker, signature: Signature): Parameter[] {
  return signature.parameters.flatMap((symbol, index) => {
    const declaration = symbol.valueDeclaration;
    if (!declaration || !ts.isParameter(declaration)) return [];
    const type = checker.getTypeOfSymbol(symbol);
    const optional =
      Boolean(declaration.initializer ?? declaration.dotDotDotToken ?? declaration.questionToken) || mayBeAbsent(type);
    return [
      { name: ts.isIdentifier(declaration.name) ? symbol.name : `input${index || ''}`, type, declaration, optional },
    ];
  });
}

/** The value of an initialiser that is a plain literal. */
function literalOf(checker: TypeChecker, initializer: Expression | undefined): unknown {
  if (!initializer) return undefined;
  if (initializer.kind === ts.SyntaxKind.TrueKeyword) return true;
  if (initializer.kind === ts.SyntaxKind.FalseKeyword) return false;
  const type = checker.getTypeAtLocation(initializer);
  return type.isStringLiteral() || type.isNumberLiteral() ? type.value : undefined;
}

/** A parameter's own schema, with its default and the comment written directly before it. */
export function parameterSchema(program: Program, writer: SchemaWriter, { type, declaration }: Parameter): JsonObject {
  const schema = writer.write(type, declaration);
  const value = literalOf(program.getTypeChecker(), declaration.initializer);
  if (value !== undefined) schema.default = value;
  applyDocs(schema, inlineDocs(docsOf(declaration).description, placeOf(declaration)));
  return schema;
}

/** Applies `@param filter.status …` to the property at that path, which an object parameter's own name may lead. */
function applyParamTag(root: JsonObject, tag: PlacedTag, isFlattened: boolean): void {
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
  if (isObject(target)) applyDocs(target, docs);
  else if (
    docs.tags.some((inline) =>
      ['min', 'max', 'pattern', 'format', 'choice', 'multipleof', 'header'].includes(inline.name),
    )
  ) {
    const names = Object.keys(propertiesIn(root));
    throw loadError(
      tag.place,
      `@param ${name} sets constraints but names no parameter.`,
      didYouMean(name, names) ?? `Name one of: ${names.join(', ')}.`,
    );
  }
}

/** A property that has a default need not be given. */
function relaxRequired(schema: unknown): void {
  if (!isObject(schema) || !isObject(schema.properties)) return;
  const { properties } = schema;
  Object.values(properties).forEach(relaxRequired);
  const required = Array.isArray(schema.required)
    ? schema.required.filter((name) => !('default' in (properties[name] as JsonObject)))
    : [];
  if (required.length > 0) schema.required = required;
  else delete schema.required;
}

export function inputOf(
  program: Program,
  signature: Signature,
  tags: PlacedTag[],
): { schema: JsonObject; positional: Member['positional'] } {
  const checker = program.getTypeChecker();
  const writer = new SchemaWriter(program, 'input');
  const parameters = parametersOf(checker, signature);
  const schemas = parameters.map((parameter) => parameterSchema(program, writer, parameter));

  // Hosts refuse a union at the root, so one of those goes by name like any other parameter.
  const [only] = schemas;
  const isFlattened = schemas.length === 1 && only?.type === 'object' && !only.anyOf;
  const root: JsonObject = isFlattened
    ? only
    : {
        type: 'object',
        properties: Object.fromEntries(parameters.map(({ name }, index) => [name, schemas[index]])),
        required: parameters.filter(({ optional }) => !optional).map(({ name }) => name),
        additionalProperties: false,
      };

  const pattern: Node | undefined = isFlattened ? parameters[0]?.declaration.name : undefined;
  for (const { propertyName, name, initializer } of pattern && ts.isObjectBindingPattern(pattern)
    ? pattern.elements
    : []) {
    const property = own(root.properties as JsonObject, (propertyName ?? name).getText());
    const value = literalOf(checker, initializer);
    if (isObject(property) && value !== undefined) property.default = value;
  }
  for (const tag of tags) if (tag.name === 'param') applyParamTag(root, tag, isFlattened);
  relaxRequired(root);

  const positional = parameters.map(({ name, declaration }) => ({
    name,
    isRest: declaration.dotDotDotToken !== undefined,
  }));
  return { schema: writer.finish(root), positional: isFlattened ? undefined : positional };
}

/** What the caller gets in the end: a promise's value, or a generator's return value. */
function finalTypeOf(checker: TypeChecker, signature: Signature): Type {
  const returned = checker.getAwaitedType(signature.getReturnType()) ?? signature.getReturnType();
  if (!/^(Async)?(Generator|Iterable|Iterator|IterableIterator)$/.test(returned.getSymbol()?.name ?? ''))
    return returned;
  return checker.getTypeArguments(returned as TypeReference)[1] ?? checker.getAnyType();
}

/** Whether values of this type are sent as content, by the same signs that the server reads at run time. */
function isContent(checker: TypeChecker, type: Type): boolean {
  const typeOf = (owner: Type, name: string): Type | undefined => {
    const property = owner.getProperty(name);
    return property && checker.getTypeOfSymbol(property);
  };
  const hasOnly = (owner: Type, keys: readonly string[]): boolean =>
    owner.getProperties().every(({ name }) => keys.includes(name));
  const itemsOf = (list: Type | undefined): readonly Type[] => {
    const item = list && checker.isArrayLikeType(list) ? list.getNumberIndexType() : undefined;
    return item ? membersOf(item) : [];
  };
  const isBlock = (block: Type): boolean => {
    const tag = typeOf(block, 'type');
    return (
      tag !== undefined &&
      hasOnly(block, BLOCK_KEYS) &&
      membersOf(tag).every((name) => name.isStringLiteral() && CONTENT_TYPES.includes(name.value))
    );
  };
  const isResult =
    hasOnly(type, TOOL_RESULT_KEYS) &&
    itemsOf(typeOf(type, 'content')).some((item) => item.flags & ts.TypeFlags.Any || typeOf(item, 'type'));
  const isBytes = ['Uint8Array', 'Buffer'].includes(type.getSymbol()?.name ?? '');
  return isResult || isBytes || isBlock(type) || (itemsOf(type).length > 0 && itemsOf(type).every(isBlock));
}

/** The schema of a declared return type, unless that is text, content or nothing. */
export function outputOf(
  program: Program,
  signature: Signature,
  declaration: SignatureDeclaration,
): JsonObject | undefined {
  const written = declaration.type ?? ts.getJSDocReturnType(declaration);
  const isJavaScript = /\.[cm]?js$/.test(declaration.getSourceFile().fileName);
  if (!written || (!declaration.type && !isJavaScript)) return undefined;
  requireResolved(program, written);

  const checker = program.getTypeChecker();
  const type = finalTypeOf(checker, signature);
  const members = presentMembersOf(type);
  const isText = members.every(
    ({ flags }) => flags & (ts.TypeFlags.StringLike | ts.TypeFlags.Any | ts.TypeFlags.Unknown),
  );
  if (isText || members.some((member) => isContent(checker, member))) return undefined;
  const writer = new SchemaWriter(program, 'output');
  return writer.finish(writer.writeOrNull(type, written));
}
