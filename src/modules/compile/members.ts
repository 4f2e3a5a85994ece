// Reads the public methods of a module's class.

import type {
  Declaration,
  MethodDeclaration,
  NamedDeclaration,
  Node,
  Program,
  Type,
  TypeChecker,
  Symbol as TypeSymbol,
} from 'typescript';
import type { JsonObject } from '../../common/json.ts';
import { inspectSchema, SchemaError } from '../../schema/inspect.ts';
import { withoutMarks } from '../../schema/walk.ts';
import { loadError, type Member, type Page } from '../manifest.ts';
import { withStaticAsResource } from '../photon/tags.ts';
import { isPhotonErrorHook } from '../photon/warnings.ts';
import { accessRuleOf, refuseAccessTags } from './access-tags.ts';
import { type Docs, docsOf, inlineDocs, type PlacedTag, plainCommentTags } from './docs.ts';
import { eventSchemasOf } from './event.ts';
import { refuseIneffectiveGuards } from './guard-tags.ts';
import { applyMethodTags, DESCRIPTIVE_TAGS, type Draft, isMethodTag, refuseUnsupportedTags } from './method-tags.ts';
import { outputOf } from './output.ts';
import { linkOf } from './pages.ts';
import { isForeign, placeOf } from './program.ts';
import { isScheduleTag } from './schedule.ts';
import { inputOf, overloadedParameters, parametersOf } from './signature.ts';
import { HIDING_TAGS } from './tag-names.ts';
import { ts } from './typescript.ts';

const TYPE_PARAMETER = /^(\{[^@]|\[?([KTUV]\d?\b|T[A-Z]))/;
const LIFECYCLE_HOOKS = ['onInitialize', 'onShutdown'];

/** A method, then each one that it overrides. */
function overrideChainOf(checker: TypeChecker, symbol: TypeSymbol): MethodDeclaration[][] {
  const declarations = symbol.declarations?.filter(ts.isMethodDeclaration) ?? [];
  const [first] = declarations;
  const owner = first && checker.getTypeAtLocation(first.parent);
  const base = owner?.isClassOrInterface() ? checker.getBaseTypes(owner)[0] : undefined;
  const isStatic = first && ts.getCombinedModifierFlags(first) & ts.ModifierFlags.Static;
  const parent = isStatic && base?.symbol ? checker.getTypeOfSymbol(base.symbol) : base;
  const inherited = parent?.getProperty(symbol.name);
  return [declarations, ...(inherited ? overrideChainOf(checker, inherited) : [])];
}

/** TypeScript honours `@internal` in a plain comment too, so authors write it there. */
const isInternal = (node: Node): boolean =>
  plainCommentTags(node).some(({ name }) => name === 'internal') ||
  docsOf(node).tags.some(({ name, text }) => HIDING_TAGS.includes(name === 'access' ? text.trim() : name));

const INHERITED_GUARDS = ['locked', 'queued', 'throttled', 'destructive'];

/**
 * An override with no comment inherits its parent's. With one, it still inherits the guard tags that it does not
 * repeat.
 */
function methodDocs(chain: MethodDeclaration[][]): Docs {
  const [nearest = [], ...inherited] = chain
    .map((overloads) =>
      overloads.map((each) => docsOf(each)).filter(({ description, tags }) => description || tags.length > 0),
    )
    .filter((written) => written.length > 0);
  const tags = nearest.flatMap((docs) => docs.tags);
  for (const tag of inherited.flat().flatMap((docs) => docs.tags))
    if (INHERITED_GUARDS.includes(tag.name) && !tags.some(({ name }) => name === tag.name)) tags.push(tag);
  return { description: nearest[0]?.description ?? '', tags };
}

/** A field is never served, even one that holds a function, so a method's tag on it would be lost. */
function refuseTagsOnField(field: Node): void {
  const { tags } = docsOf(field);
  refuseUnsupportedTags(tags);
  refuseAccessTags(field);
  // On a field, @readonly is JSDoc's own tag.
  const tag = tags.find(
    (each) => each.name === 'ui' || (isMethodTag(each) && ![...DESCRIPTIVE_TAGS, 'readonly'].includes(each.name)),
  );
  if (tag) throw loadError(tag.place, `@${tag.spelling} has no effect on a field.`, 'Write it as a method.');
}

/** The class that is being read. */
export interface ClassScope {
  program: Program;
  module: string;
  pages: Page[];
  warnings: string[];
}

const isField = (node: Node): boolean =>
  ts.isPropertyDeclaration(node) || ts.isParameterPropertyDeclaration(node, node.parent);

const isStaticMember = (node: Declaration): boolean =>
  Boolean(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Static);

/** JavaScript lets a field and a method share a name. The checker then lists only the first of the two. */
function namesakesOf(checker: TypeChecker, { name, valueDeclaration: first }: TypeSymbol): Declaration[] {
  const owner = first && ts.findAncestor(first, ts.isClassLike);
  if (!first || !owner) return [];
  const members = owner.members.flatMap<NamedDeclaration>((member) =>
    ts.isConstructorDeclaration(member) ? member.parameters.filter(isField) : member,
  );
  const own = members.filter((each) => each.name?.getText() === name && isStaticMember(each) === isStaticMember(first));
  const type = checker.getTypeAtLocation(owner);
  const bases = type.isClassOrInterface() && !isStaticMember(first) ? checker.getBaseTypes(type) : [];
  return [...own, ...bases.flatMap((base) => base.getProperty(name)?.declarations ?? [])];
}

/** The author's own methods, hidden ones too. */
function methodsOf(program: Program, owner: Type) {
  const checker = program.getTypeChecker();
  const isOwn = (node: Node): boolean => !isForeign(program, node);
  return checker.getPropertiesOfType(owner).flatMap((listed) => {
    const declarations = listed.declarations?.filter(isOwn) ?? [];
    declarations.filter(ts.isPropertyDeclaration).forEach(refuseTagsOnField);
    const namesakes = declarations.length > 0 ? namesakesOf(checker, listed).filter(isOwn) : [];
    const siblings = namesakes.filter(({ parent }) => parent === ts.findAncestor(declarations[0], ts.isClassLike));
    const method = [...declarations, ...siblings].filter(ts.isMethodDeclaration).find(({ body }) => body);
    if (!method) return [];
    const symbol = declarations.includes(method) ? listed : (checker.getSymbolAtLocation(method.name) ?? listed);
    return [{ symbol, method, isShadowed: namesakes.some(isField) }];
  });
}

export const methodTagsOf = (program: Program, owner: Type): PlacedTag[] =>
  methodsOf(program, owner).flatMap(({ symbol }) => methodDocs(overrideChainOf(program.getTypeChecker(), symbol)).tags);

export function servedMembersOf(scope: ClassScope, owner: Type, isStatic: boolean): Member[] {
  const { program, pages } = scope;
  const checker = program.getTypeChecker();
  return methodsOf(program, owner).flatMap(({ symbol, method, isShadowed }) => {
    const chain = overrideChainOf(checker, symbol);
    const docs = methodDocs(chain);
    refuseUnsupportedTags(docs.tags);
    const isHidden =
      /^[_#]/.test(symbol.name) ||
      LIFECYCLE_HOOKS.includes(symbol.name) ||
      isPhotonErrorHook(symbol.name, owner) ||
      ts.getCombinedModifierFlags(method) & ts.ModifierFlags.NonPublicAccessibilityModifier ||
      chain.flat().some(isInternal);
    const schedule = docs.tags.find(isScheduleTag);
    const isolated = docs.tags.find((tag) => tag.name === 'isolated');
    if (isHidden && !schedule && isolated)
      throw loadError(
        isolated.place,
        `@${isolated.spelling} has no effect on a method that is not served.`,
        'Put it on the tool that calls this method.',
      );
    const event = docs.tags.find((tag) => tag.name === 'event');
    if (isHidden && event)
      throw loadError(
        event.place,
        '@event has no effect on a method that is not served.',
        'Make it public: it will not be a tool.',
      );
    if (isHidden && !schedule) return [];
    if (schedule && symbol.name.startsWith('#'))
      throw loadError(schedule.place, `${symbol.name} cannot be called from outside its class.`, 'Use private, not #.');
    chain.flat().forEach(refuseIneffectiveGuards);
    if (isShadowed && isStatic)
      throw loadError(placeOf(method.name), `The static field ${symbol.name} replaces this method.`, 'Rename one.');
    const member = memberOf(scope, symbol, method, docs, Boolean(isHidden));
    const [needed] = ((member.definition.inputSchema as JsonObject).required ?? []) as string[];
    if (schedule && needed)
      throw loadError(
        schedule.place,
        `A scheduled run has no arguments, but "${needed}" is required.`,
        'Give it a default.',
      );
    // An override keeps its parent's scopes even when it has a comment of its own.
    Object.assign(member.definition, accessRuleOf(chain.flat().flatMap((each) => docsOf(each).tags)));
    const ui = linkOf(docs.tags, pages);
    if (ui) member.definition.ui = ui;
    return [
      { ...member, isStatic, ...(isShadowed && { isShadowed }), ...(method.asteriskToken && { isGenerator: true }) },
    ];
  });
}

export function splitMarks(schema: JsonObject): { inputSchema: JsonObject; markedInput: JsonObject | undefined } {
  const inputSchema = withoutMarks(schema);
  return { inputSchema, markedInput: inputSchema === schema ? undefined : schema };
}

function memberOf(
  { program, module, warnings }: ClassScope,
  symbol: TypeSymbol,
  method: MethodDeclaration,
  docs: Docs,
  isHidden: boolean,
): Omit<Member, 'isStatic'> {
  const checker = program.getTypeChecker();
  const place = placeOf(method.name);
  // The symbol's type has a generic parent's parameters filled in, but leaves out an overloaded method's implementation.
  const signatures = checker.getTypeOfSymbol(symbol).getNonNullableType().getCallSignatures();
  const signature = signatures.length === 1 ? signatures[0] : checker.getSignatureFromDeclaration(method);
  if (!signature)
    throw loadError(place, `The signature of ${symbol.name} cannot be read.`, 'Give it plain parameters.');

  const description = inlineDocs(docs.description, place).description || undefined;
  const draft: Draft = {
    kind: 'tool',
    definition: { name: symbol.name, description },
    annotations: {},
    times: [],
    warnings,
  };
  // With a type parameter after it, @template is JSDoc's own tag.
  applyMethodTags(
    draft,
    docs.tags
      .map((tag) => withStaticAsResource(tag, method, module))
      .filter(
        ({ name, text }) => name !== 'template' || !(signature.typeParameters ? text : TYPE_PARAMETER.test(text)),
      ),
  );
  const { kind, definition, annotations, times, memoryBytes } = draft;

  const parameters =
    signatures.length > 1 ? overloadedParameters(checker, signature, signatures) : parametersOf(checker, signature);
  const event = kind === 'event' ? eventSchemasOf(program, module, signature, parameters, docs.tags, place) : undefined;
  const input = event?.input ?? inputOf(program, module, parameters, docs.tags);
  const output =
    event?.payload ??
    (kind === 'prompt' || isHidden ? undefined : outputOf(program, signature, method, kind === 'tool'));
  warnings.push(...new Set([...input.warnings, ...(output?.warnings ?? [])]));
  const { inputSchema, markedInput } = splitMarks(input.schema);
  definition.inputSchema = inputSchema;
  if (kind === 'tool') {
    if (output?.isListed) definition.outputSchema = withoutMarks(output.schema);
    if (Object.keys(annotations).length > 0) definition.annotations = annotations;
  } else if (event) {
    definition.payloadSchema = withoutMarks(event.payload.schema);
  } else if (kind === 'prompt') {
    delete definition.mimeType;
  } else {
    // A resource is annotated in its list, since its contents have no annotations.
    definition.annotations = definition.contentAnnotations;
    delete definition.contentAnnotations;
  }
  try {
    for (const schema of [definition.inputSchema, definition.outputSchema ?? definition.payloadSchema ?? {}])
      inspectSchema(schema as JsonObject);
  } catch (error) {
    throw error instanceof SchemaError
      ? loadError(place, `The schema of ${symbol.name} ${error.message}.`, 'Use a smaller type.')
      : error;
  }
  return {
    kind,
    method: symbol.name,
    place,
    ...input.passing,
    definition,
    markedInput,
    markedOutput: output?.schema === definition.outputSchema ? undefined : output?.schema,
    ...(times.length > 0 && { times, isHidden }),
    ...(memoryBytes && { isolation: { memoryBytes, storedFields: [], constantFields: [] } }),
  };
}
