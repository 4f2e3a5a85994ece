// Reads a module's default class: its comment and its constructor.
import type { ClassLikeDeclaration, Node, Program, SourceFile, Type } from 'typescript';
import { type ClassManifest, EXPORT_FIX, inferredMarkOf, loadError, type Setting } from '../manifest.ts';
import { photonWarnings } from '../photon/warnings.ts';
import { accessRuleOf, refuseAccessTags } from './access-tags.ts';
import { type IsKnown, parseParamTag } from './doc-comment.ts';
import { type Docs, docsOf, inlineDocs } from './docs.ts';
import { changedFieldsOf } from './field-uses.ts';
import { filesOf, isFileTag } from './files.ts';
import { refuseGuardsOnPlainDefinitions, refuseIneffectiveGuards } from './guard-tags.ts';
import { checkIsolation } from './isolation.ts';
import { methodTagsOf, servedMembersOf } from './members.ts';
import { DESCRIPTIVE_TAGS, isMethodTag, listTtlOf, refuseUnsupportedTags } from './method-tags.ts';
import { pagesOf, withPagesOfMethods } from './pages.ts';
import { isForeign, placeOf } from './program.ts';
import { type Parameter, parameterSchema, parametersOf } from './signature.ts';
import { isStatefulTag, stateOf } from './state.ts';
import { storedSettingsOf } from './stored-settings.ts';
import { isKnownTag } from './tag-names.ts';
import { SchemaWriter } from './type-schema.ts';
import { ts } from './typescript.ts';

export function describeClass(program: Program, path: string): ClassManifest | undefined {
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(path);
  const module = file && checker.getSymbolAtLocation(file);
  const exported = module && checker.tryGetMemberInModuleExports('default', module);
  // The first statement may carry the class's comment.
  for (const statement of file?.statements.slice(exported ? 1 : 0) ?? [])
    if (!exported || exportsPlainList(statement)) refuseAccessTags(statement);
  if (file?.statements.some(exportsPlainList)) refuseGuardsOnPlainDefinitions(file);
  if (!file || !exported) return undefined;

  const classType = checker.getTypeOfSymbol(exported);
  const [construct] = classType.getConstructSignatures();
  const declaration = classType.getSymbol()?.declarations?.find(ts.isClassLike);
  if (!construct || !declaration)
    throw loadError(placeOf(exported.declarations?.[0] ?? file), 'The default export is not a class.', EXPORT_FIX);

  const docs = classDocs(file, declaration);
  refuseUnsupportedTags(docs.tags);
  const misplaced = docs.tags.find(({ name }) => isOnlyForMethods(name));
  if (misplaced)
    throw loadError(misplaced.place, `@${misplaced.spelling} has no effect on a class.`, 'Put it on a method.');

  if (construct.declaration) refuseAccessTags(construct.declaration);
  const inherited = inheritedTags(program, construct.getReturnType());
  const methodTags = [construct.getReturnType(), classType].flatMap((owner) => methodTagsOf(program, owner));
  const onMethod = methodTags.flat().find(({ name }) => name === 'listttl');
  if (onMethod)
    throw loadError(onMethod.place, `@${onMethod.spelling} has no effect on a method.`, 'Put it on the class.');
  const pages = withPagesOfMethods(path, pagesOf(path, docs.tags, inherited), methodTags);
  const warnings = photonWarnings(program, path, declaration, construct.getReturnType());
  const scope = { program, module: path, pages, warnings };
  const members = [
    ...servedMembersOf(scope, construct.getReturnType(), false),
    ...servedMembersOf(scope, classType, true),
  ];
  const arrow = members.length === 0 && declaration.members.find(isPublicFunctionField);
  if (arrow)
    throw loadError(placeOf(arrow), 'The class has no method, and a field is not served.', 'Write it as a method.');
  const constructorTags = construct.declaration ? docsOf(construct.declaration).tags : [];
  const tags = [...docs.tags, ...inherited];
  const access = accessRuleOf(tags);
  const storedSettings = storedSettingsOf(scope, construct.getReturnType(), tags);
  const properties = construct
    .getReturnType()
    .getProperties()
    .filter(({ name }) => !storedSettings || name !== 'settings');
  const outline = {
    description: inlineDocs(docs.description, placeOf(declaration)).description || undefined,
    version: docs.tags.find(({ name }) => name === 'version')?.text.split(/\s/, 1)[0] || undefined,
    listTtlMs: listTtlOf(tags),
    access,
    // A constructor inherited from a package's base class gives no settings.
    settings:
      construct.declaration && isForeign(program, construct.declaration)
        ? []
        : parametersOf(checker, construct)
            .filter(({ declaration }) => !declaration.dotDotDotToken)
            .map((parameter) => settingOf(program, path, parameter, constructorTags, warnings)),
    members,
    pages,
    files: filesOf(path, docs.tags, inherited),
    state: stateOf(scope, tags, properties, access, members),
    storedSettings,
    warnings,
  };
  const manifest = { ...outline, changedFields: changedFieldsOf(program, construct.getReturnType(), outline) };
  checkIsolation(program, construct.getReturnType(), manifest);
  return manifest;
}

const isPublicFunctionField = (member: Node): boolean =>
  ts.isPropertyDeclaration(member) &&
  ts.isFunctionLike(member.initializer) &&
  !/^(_|#|on(Initialize|Shutdown)$)/.test(member.name.getText()) &&
  !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier);

const exportsPlainList = (statement: Node): boolean =>
  ts.isVariableStatement(statement) &&
  statement.declarationList.declarations.some(({ name }) => /^(tools|resources|prompts|events)$/.test(name.getText()));

/** The tags of a class's ancestors, nearest first. */
function inheritedTags(program: Program, type: Type): Docs['tags'] {
  const checker = program.getTypeChecker();
  const declared = type.getSymbol() && checker.getDeclaredTypeOfSymbol(type.symbol);
  return (declared?.isClassOrInterface() ? checker.getBaseTypes(declared) : []).flatMap((base) => [
    ...(base.getSymbol()?.declarations ?? []).flatMap((declaration) => {
      if (!isForeign(program, declaration)) refuseIneffectiveGuards(declaration);
      return docsOf(declaration).tags;
    }),
    ...inheritedTags(program, base),
  ]);
}

/**
 * In "Test fixture: @locked middleware compat", a method's tag is followed by words that cannot be its value. It would
 * have no effect on a class, so nothing is lost by reading it as prose.
 */
const isKnownOnClass: IsKnown = (name, after, before) =>
  isKnownTag(name) && !(isOnlyForMethods(name) && /^\s*[^\s@]/.test(before) && /^ [a-z]+ [a-z]/.test(after));

const isOnlyForMethods = (name: string): boolean =>
  isMethodTag({ name }) && !isFileTag({ name }) && !isStatefulTag({ name }) && !DESCRIPTIVE_TAGS.includes(name);

/** Photon files often carry the class's comment at the very top, above the imports. */
function classDocs(file: SourceFile, declaration: ClassLikeDeclaration): Docs {
  const statement = ts.isClassExpression(declaration)
    ? (ts.findAncestor(declaration, ts.isStatement) ?? declaration)
    : declaration;
  refuseIneffectiveGuards(statement);
  const own = docsOf(statement, isKnownOnClass);
  const [first] = file.statements;
  if (!first || first === statement) return own;
  if (ts.isImportDeclaration(first)) refuseIneffectiveGuards(first);
  const header = docsOf(first, isKnownOnClass);
  const describesFile = ts.isImportDeclaration(first) || header.tags.some(({ name }) => name === 'version');
  const tags = describesFile
    ? header.tags
    : header.tags.filter((tag) => !isMethodTag(tag) || isStatefulTag(tag) || isFileTag(tag));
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

function settingOf(
  program: Program,
  module: string,
  parameter: Parameter,
  tags: Docs['tags'],
  warnings: string[],
): Setting {
  const { name, optional, declaration } = parameter;
  const place = placeOf(declaration);
  // An optional parameter with no JSON form, such as a client that tests pass in, keeps its default.
  if (optional && !hasJsonForm(program, parameter)) return { name, place, required: false };
  if (!optional && !ts.isIdentifier(declaration.name))
    throw loadError(
      place,
      'A destructured parameter has no name to make a variable from.',
      'Give each setting its own parameter.',
    );
  const writer = new SchemaWriter(program, 'input', module);
  const schema = writer.finish(parameterSchema(program, writer, parameter));
  for (const tag of tags) {
    const param = parseParamTag(tag.text);
    if (tag.name === 'param' && param.name === name) writer.applyDocs(schema, inlineDocs(param.text, tag.place));
  }
  // An untyped setting stays text, so that a key made of digits is not read as a number.
  if (!schema.type && !schema.anyOf) schema.type = 'string';
  warnings.push(...writer.warnings);
  const hasDefault = 'default' in schema || inferredMarkOf(schema)?.isOptional;
  return { name, place, required: !optional && !hasDefault, schema };
}
