// Reads a module's default class: its comment, its constructor and its public methods.
import type {
  ClassLikeDeclaration,
  MethodDeclaration,
  Node,
  Program,
  SourceFile,
  Type,
  TypeChecker,
  Symbol as TypeSymbol,
} from 'typescript';
import type { JsonObject } from '../../common/json.ts';
import { inspectSchema, SchemaError } from '../../protocol/json-schema/inspect.ts';
import { type ClassManifest, DATE_MARK, loadError, type Member, type Page, type Setting } from '../manifest.ts';
import { accessRuleOf, refuseAccessTags } from './access-tags.ts';
import { applyDocs } from './constraints.ts';
import { parseParamTag } from './doc-comment.ts';
import { type Docs, docsOf, hasInternalComment, inlineDocs } from './docs.ts';
import { applyMethodTags, type Draft, isMethodTag, refuseUnkeptPromises } from './method-tags.ts';
import { outputOf } from './output.ts';
import { linkOf, pagesOf } from './pages.ts';
import { isForeign, placeOf } from './program.ts';
import { inputOf, overloadedParameters, type Parameter, parameterSchema, parametersOf } from './signature.ts';
import { HIDING_TAGS } from './tag-names.ts';
import { SchemaWriter } from './type-schema.ts';
import { ts } from './typescript.ts';

const LIFECYCLE_HOOKS = ['onInitialize', 'onShutdown'];

/** Method tags that, on a class, are harmless JSDoc. */
const DESCRIPTIVE_TAGS = ['name', 'title', 'deprecated', 'template'];

export function describeClass(program: Program, path: string): ClassManifest | undefined {
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(path);
  const module = file && checker.getSymbolAtLocation(file);
  const exported = module && checker.tryGetMemberInModuleExports('default', module);
  // The first statement may carry the class's comment.
  for (const statement of file?.statements.slice(exported ? 1 : 0) ?? [])
    if (!exported || exportsPlainList(statement)) refuseAccessTags(statement);
  if (!file || !exported) return undefined;

  const classType = checker.getTypeOfSymbol(exported);
  const [construct] = classType.getConstructSignatures();
  const declaration = classType.getSymbol()?.declarations?.find(ts.isClassLike);
  if (!construct || !declaration) {
    const place = placeOf(exported.declarations?.[0] ?? file);
    throw loadError(
      place,
      'The default export is not a class.',
      'Write "export default class", or export an array named tools, resources or prompts.',
    );
  }

  const docs = classDocs(file, declaration);
  refuseUnkeptPromises(docs.tags);
  const misplaced = docs.tags.find((tag) => isMethodTag(tag) && !DESCRIPTIVE_TAGS.includes(tag.name));
  if (misplaced)
    throw loadError(misplaced.place, `@${misplaced.spelling} has no effect on a class.`, 'Put it on a method.');

  if (construct.declaration) refuseAccessTags(construct.declaration);
  const inherited = inheritedTags(checker, construct.getReturnType());
  const pages = pagesOf(path, docs.tags, inherited);
  const constructorTags = construct.declaration ? docsOf(construct.declaration).tags : [];
  return {
    description: inlineDocs(docs.description, placeOf(declaration)).description || undefined,
    version: docs.tags.find(({ name }) => name === 'version')?.text.split(/\s/, 1)[0] || undefined,
    access: accessRuleOf([...docs.tags, ...inherited]),
    // A package's base class has a constructor of its own, which is not ours to fill.
    settings:
      construct.declaration && isForeign(program, construct.declaration)
        ? []
        : parametersOf(checker, construct)
            .filter(({ declaration }) => !declaration.dotDotDotToken)
            .map((parameter) => settingOf(program, parameter, constructorTags)),
    members: [
      ...membersOf(program, construct.getReturnType(), false, pages),
      ...membersOf(program, classType, true, pages),
    ],
    pages,
  };
}

const exportsPlainList = (statement: Node): boolean =>
  ts.isVariableStatement(statement) &&
  statement.declarationList.declarations.some(({ name }) => /^(tools|resources|prompts)$/.test(name.getText()));

/** The tags of a class's ancestors, nearest first. */
function inheritedTags(checker: TypeChecker, type: Type): Docs['tags'] {
  const declared = type.getSymbol() && checker.getDeclaredTypeOfSymbol(type.symbol);
  return (declared?.isClassOrInterface() ? checker.getBaseTypes(declared) : []).flatMap((base) => [
    ...(base.getSymbol()?.declarations ?? []).flatMap((declaration) => docsOf(declaration).tags),
    ...inheritedTags(checker, base),
  ]);
}

/** Photon files often carry the class's comment at the very top, above the imports. */
function classDocs(file: SourceFile, declaration: ClassLikeDeclaration): Docs {
  const statement = ts.isClassExpression(declaration)
    ? (ts.findAncestor(declaration, ts.isStatement) ?? declaration)
    : declaration;
  const own = docsOf(statement);
  const [first] = file.statements;
  if (!first || first === statement) return own;
  const header = docsOf(first);
  const describesFile = ts.isImportDeclaration(first) || header.tags.some(({ name }) => name === 'version');
  const tags = describesFile ? header.tags : header.tags.filter((tag) => !isMethodTag(tag));
  return { description: own.description || (describesFile ? header.description : ''), tags: [...own.tags, ...tags] };
}

function hasJsonForm(program: Program, { forms: [{ type }], declaration }: Parameter): boolean {
  try {
    new SchemaWriter(program, 'input').write(type, declaration);
    return true;
  } catch {
    return false;
  }
}

function settingOf(program: Program, parameter: Parameter, tags: Docs['tags']): Setting {
  const { name, optional, declaration } = parameter;
  const place = placeOf(declaration);
  // Such as a client that tests pass in: the constructor's own default is used.
  if (optional && !hasJsonForm(program, parameter)) return { name, place, required: false };
  if (!optional && !ts.isIdentifier(declaration.name))
    throw loadError(
      place,
      'A destructured parameter has no name to make a variable from.',
      'Give each setting its own parameter.',
    );
  const writer = new SchemaWriter(program, 'input');
  const schema = writer.finish(parameterSchema(program, writer, parameter));
  for (const tag of tags) {
    const param = parseParamTag(tag.text);
    if (tag.name === 'param' && param.name === name) applyDocs(schema, inlineDocs(param.text, tag.place));
  }
  // An untyped setting stays text, so that a key made of digits is not read as a number.
  if (!schema.type && !schema.anyOf) schema.type = 'string';
  return { name, place, required: !optional && !('default' in schema), schema };
}

/** A method, then each one that it overrides. */
function lineageOf(checker: TypeChecker, symbol: TypeSymbol): MethodDeclaration[][] {
  const declarations = symbol.declarations?.filter(ts.isMethodDeclaration) ?? [];
  const [first] = declarations;
  const owner = first && checker.getTypeAtLocation(first.parent);
  const base = owner?.isClassOrInterface() ? checker.getBaseTypes(owner)[0] : undefined;
  const isStatic = first && ts.getCombinedModifierFlags(first) & ts.ModifierFlags.Static;
  const parent = isStatic && base?.symbol ? checker.getTypeOfSymbol(base.symbol) : base;
  const inherited = parent?.getProperty(symbol.name);
  return [declarations, ...(inherited ? lineageOf(checker, inherited) : [])];
}

const isInternal = (node: Node): boolean =>
  hasInternalComment(node) || docsOf(node).tags.some(({ name }) => HIDING_TAGS.includes(name));

/** An override with no comment of its own keeps its parent's. */
function methodDocs(lineage: MethodDeclaration[][]): Docs {
  for (const overloads of lineage) {
    const written = overloads
      .map((each) => docsOf(each))
      .filter(({ description, tags }) => description || tags.length > 0);
    if (written[0]) return { description: written[0].description, tags: written.flatMap(({ tags }) => tags) };
  }
  return { description: '', tags: [] };
}

/** A field is never served, even one that holds a function, so a method's tag on it would be lost. */
function refuseTagsOnField(field: Node): void {
  const { tags } = docsOf(field);
  refuseUnkeptPromises(tags);
  refuseAccessTags(field);
  // On a field, @readonly is JSDoc's own tag.
  const tag = tags.find(
    (each) => each.name === 'ui' || (isMethodTag(each) && ![...DESCRIPTIVE_TAGS, 'readonly'].includes(each.name)),
  );
  if (tag) throw loadError(tag.place, `@${tag.spelling} has no effect on a field.`, 'Write it as a method.');
}

function membersOf(program: Program, owner: Type, isStatic: boolean, pages: Page[]): Member[] {
  const checker = program.getTypeChecker();
  return checker.getPropertiesOfType(owner).flatMap((symbol) => {
    const declarations = symbol.declarations?.filter((each) => !isForeign(program, each)) ?? [];
    declarations.filter(ts.isPropertyDeclaration).forEach(refuseTagsOnField);
    const method = declarations.filter(ts.isMethodDeclaration).find(({ body }) => body);
    if (!method) return [];
    const lineage = lineageOf(checker, symbol);
    const docs = methodDocs(lineage);
    refuseUnkeptPromises(docs.tags);
    const isHidden =
      /^[_#]/.test(symbol.name) ||
      LIFECYCLE_HOOKS.includes(symbol.name) ||
      ts.getCombinedModifierFlags(method) & ts.ModifierFlags.NonPublicAccessibilityModifier ||
      lineage.flat().some(isInternal);
    if (isHidden) return [];
    const member = memberOf(program, symbol, method, docs);
    // An override keeps its parent's scopes even when it has a comment of its own.
    Object.assign(member.definition, accessRuleOf(lineage.flat().flatMap((each) => docsOf(each).tags)));
    const ui = linkOf(docs.tags, pages);
    if (ui) member.definition.ui = ui;
    return [{ ...member, isStatic }];
  });
}

function memberOf(
  program: Program,
  symbol: TypeSymbol,
  method: MethodDeclaration,
  docs: Docs,
): Omit<Member, 'isStatic'> {
  const checker = program.getTypeChecker();
  const place = placeOf(method.name);
  // The symbol's type has a generic parent's parameters filled in, but leaves out an overloaded method's implementation.
  const signatures = checker.getTypeOfSymbol(symbol).getNonNullableType().getCallSignatures();
  const signature = signatures.length === 1 ? signatures[0] : checker.getSignatureFromDeclaration(method);
  if (!signature)
    throw loadError(place, `The signature of ${symbol.name} cannot be read.`, 'Give it plain parameters.');

  const description = inlineDocs(docs.description, place).description || undefined;
  const draft: Draft = { kind: 'tool', definition: { name: symbol.name, description }, annotations: {} };
  // On a generic method, @template is JSDoc's own tag.
  applyMethodTags(
    draft,
    docs.tags.filter(({ name, text }) => name !== 'template' || !(signature.typeParameters && text)),
  );
  const { kind, definition, annotations } = draft;

  const parameters =
    signatures.length > 1 ? overloadedParameters(checker, signature, signatures) : parametersOf(checker, signature);
  const { schema, ...passing } = inputOf(program, parameters, docs.tags);
  const marked = JSON.stringify(schema);
  const plain = JSON.stringify(schema, (key, value) => (key === DATE_MARK && value === true ? undefined : value));
  definition.inputSchema = JSON.parse(plain);
  if (kind === 'tool') {
    definition.outputSchema = outputOf(program, signature, method);
    if (Object.keys(annotations).length > 0) definition.annotations = annotations;
  } else if (kind === 'prompt') {
    delete definition.mimeType;
  }
  try {
    for (const schema of [definition.inputSchema, definition.outputSchema ?? {}]) inspectSchema(schema as JsonObject);
  } catch (error) {
    throw error instanceof SchemaError
      ? loadError(place, `The schema of ${symbol.name} ${error.message}.`, 'Use a smaller type.')
      : error;
  }
  return {
    kind,
    method: symbol.name,
    place,
    ...passing,
    definition,
    datedSchema: marked === plain ? undefined : schema,
  };
}
