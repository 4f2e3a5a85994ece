// Acts on the marks in generated schemas: dates, and types that are inferred from a schema of Zod or another library.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type Eventually, isThenable } from '../../common/eventually.ts';
import { isObject, type JsonObject, objectOr, own } from '../../common/json.ts';
import { memoize } from '../../common/memoize.ts';
import { annotate } from '../../schema/annotate.ts';
import { SchemaError } from '../../schema/inspect.ts';
import type { Issue } from '../../schema/issue.ts';
import { type Part, partOf } from '../../schema/library-parts.ts';
import { INFERRED_MARK, toDate } from '../../schema/marks.ts';
import { isStandard, type Side, standardToJson } from '../../schema/standard.ts';
import { type Path, transformer } from '../../schema/transform.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { hasKeyword, walkSchema, withoutMarks } from '../../schema/walk.ts';
import { forClients } from '../../server/catalog/client-schemas.ts';
import {
  jsonParser,
  MarkedSchema,
  type Parse,
  refuse,
  standardParser,
  withKeywordsForHosts,
} from '../../server/catalog/compiled-schema.ts';
import type { Bundle } from '../manifest.ts';
import {
  DERIVE_FIX,
  type InferredMark,
  inferredMarkOf,
  loadError,
  loadWarning,
  type Member,
  type Setting,
  schemaKey,
} from '../manifest.ts';
import { variableName } from '../settings/variables.ts';

type Refused = (issue: Issue, mark: InferredMark) => never;

/** Carries a library's issue to where its place in the whole value is known. */
class Refusal extends Error {
  readonly issue: Issue;

  constructor(issue: Issue) {
    super(issue.problem);
    this.issue = issue;
  }
}

/** Keeps these properties from a parser, which would drop or refuse them. */
const settingAside =
  (keys: string[], parse: Parse): Parse =>
  (value) => {
    const entries = Object.entries(objectOr(value));
    const only = (isAside: boolean) => Object.fromEntries(entries.filter(([key]) => keys.includes(key) === isAside));
    return andThen(parse(only(false)), (parsed) => ({ ...objectOr(parsed), ...only(true) }));
  };

/** The schemas of one generation of modules. */
export class MarkedTypes {
  readonly #exposed: Bundle['schemas'];
  readonly #validators: ValidatorCache;
  readonly #warn: (message: string) => void;
  readonly #warned = new Set<string>();
  readonly #jsons = new Map<string, JsonObject | undefined>();
  readonly #parsers = new Map<InferredMark, Parse>();

  constructor(exposed: Bundle['schemas'], validators: ValidatorCache, warn: (message: string) => void) {
    this.#exposed = exposed;
    this.#validators = validators;
    this.#warn = (message) => {
      if (!this.#warned.has(message)) warn(message);
      this.#warned.add(message);
    };
  }

  /** The schemas that take the place of those in the member's definition. */
  schemasOf({ markedInput, markedOutput, definition }: Member): JsonObject {
    const schemas: JsonObject = {};
    if (markedInput) {
      const checked = this.#withOptionalDefaults(markedInput);
      schemas.inputSchema = new MarkedSchema(this.#annotated(checked, 'input'), () => {
        const validate = jsonParser(checked, 'input', this.#validators);
        const parse = this.#parserOf(checked, (issue) => refuse('input', issue));
        return (args) => parse(validate(args));
      });
    }
    if (markedOutput && definition.outputSchema)
      schemas.outputSchema = withoutMarks(this.#annotated(markedOutput, 'output'));
    if (markedOutput && definition.payloadSchema)
      schemas.payloadSchema = withoutMarks(this.#annotated(markedOutput, 'output'));
    return schemas;
  }

  /** `values` have been checked by their types. A library's message may show a value, so it is left out. */
  parseSettings(file: string, settings: Setting[], values: unknown[]): unknown[] {
    return settings.map(({ name, place, schema }, index) => {
      const value = values[index];
      if (!schema || !hasKeyword(schema, INFERRED_MARK) || (value === undefined && !inferredMarkOf(schema)?.isOptional))
        return value;
      const variable = variableName(file, name);
      const parsed = this.#parserOf(schema, ({ path }, mark) => {
        throw loadError(place, `${variable}${path} is refused by the schema ${mark.name}.`, `Correct ${variable}.`);
      })(value);
      if (!isThenable(parsed)) return parsed;
      parsed.then(undefined, () => {});
      throw loadError(place, `The schema of ${variable} is asynchronous.`, 'Check that setting in onInitialize.');
    });
  }

  /** `undefined` if the mark is for a part that has no schema of its own. */
  #partAt({ source, steps, place }: InferredMark): Part | undefined {
    const schema = own(this.#exposed, schemaKey(source))?.();
    if (!isStandard(schema)) {
      const problem = `${source.path.join('.')} is not a schema once the module has loaded.`;
      throw loadError(place, problem, 'Give it its value at the top level.');
    }
    const whole: Part = { schema, isOfRefined: false };
    return steps.reduce<Part | undefined>((part, step) => part && partOf(part.schema, step), whole);
  }

  /** The schema that parses an argument. */
  #schemaOf(mark: InferredMark): StandardSchemaV1 {
    const { name, source, place, isTakenApart } = mark;
    const part = this.#partAt(mark);
    if (!part) {
      const problem = `No one schema describes ${name}, as after a transform of the whole object, so it cannot be checked.`;
      throw loadError(place, problem, DERIVE_FIX);
    }
    if (isTakenApart && part.isOfRefined) {
      const problem = `This type changes the properties of ${source.path.join('.')}, so each is checked, but no refinement of the whole object runs.`;
      this.#warn(loadWarning(place, problem, DERIVE_FIX));
    }
    return part.schema;
  }

  /** `undefined` if the library gives none. */
  #jsonOf(mark: InferredMark, side: Side): JsonObject | undefined {
    const schema = this.#partAt(mark)?.schema;
    if (!schema) return undefined;
    return memoize(this.#jsons, side + schemaKey(mark.source) + JSON.stringify(mark.steps), () => {
      try {
        return forClients(withKeywordsForHosts(standardToJson(schema, side, true)), false, this.#validators);
      } catch (error) {
        if (!(error instanceof SchemaError)) throw error;
        const problem = `Clients see no bounds or descriptions of the schema ${mark.name}, since it ${error.message}.`;
        this.#warn(loadWarning(mark.place, problem, 'Describe the parameter with @param, or upgrade that library.'));
        return undefined;
      }
    });
  }

  /** Whether the schema makes something of a value that is left out. */
  #takesNothing(mark: InferredMark): boolean {
    if (mark.hasNoDefault) return false;
    return mark.isOptional || (mark.isUnknown && 'default' in (this.#jsonOf(mark, 'input') ?? {}));
  }

  /** The type of a schema with a default is not optional, but the argument is. */
  #withOptionalDefaults(root: JsonObject): JsonObject {
    for (const { schema } of walkSchema(root)) {
      const { properties, required } = schema;
      if (!isObject(properties) || !Array.isArray(required)) continue;
      const needed = required.filter((name) => {
        const mark = inferredMarkOf(properties[name]);
        return !mark || !this.#takesNothing(mark);
      });
      if (needed.length > 0) schema.required = needed;
      else delete schema.required;
    }
    return root;
  }

  #annotated(marked: JsonObject, side: Side): JsonObject {
    if (!hasKeyword(marked, INFERRED_MARK)) return marked;
    const root = structuredClone(marked);
    for (const { schema } of [...walkSchema(root)]) {
      const mark = inferredMarkOf(schema);
      // What cannot parse an argument is named at the start.
      if (mark && side === 'input') this.#schemaOf(mark);
      const theirs = mark && this.#jsonOf(mark, side === 'input' ? side : mark.side);
      if (theirs) annotate(root, schema, theirs, side, mark);
    }
    return root;
  }

  /** Code that has the type of the schema's input gets the value as it was. */
  #libraryParser(mark: InferredMark): Parse {
    return memoize(this.#parsers, mark, () => {
      const parse = standardParser(this.#schemaOf(mark), this.#jsonOf(mark, 'input'), this.#validators, (issue) => {
        throw new Refusal(issue);
      });
      const parseOwn = mark.added ? settingAside(mark.added, parse) : parse;
      return mark.side === 'output' ? parseOwn : (value) => andThen(parseOwn(value), () => value);
    });
  }

  /** For a value that fits `root`: converts its dates, and has each inferred part parsed by its schema. */
  #parserOf(root: JsonObject, refused: Refused): Parse {
    let found: { path: Path; mark: InferredMark }[] = [];
    const visit = transformer(
      root,
      (schema, value, path) => {
        const mark = inferredMarkOf(schema);
        if (mark) found.push({ path: [...path], mark });
        if (isObject(value))
          for (const [key, property] of Object.entries(objectOr(schema.properties))) {
            const absent = Object.hasOwn(value, key) ? undefined : inferredMarkOf(property);
            if (absent && this.#takesNothing(absent)) found.push({ path: [...path, key], mark: absent });
          }
        return toDate(schema, value);
      },
      this.#validators,
    );
    return (value) => {
      found = [];
      const whole = { value: visit(value) };
      const parseParts = found.reduce<Eventually<unknown>>(
        (earlier, { path, mark }) => andThen(earlier, () => this.#parseAt(whole, path, mark, refused)),
        undefined,
      );
      return andThen(parseParts, () => whole.value);
    };
  }

  #parseAt(whole: JsonObject, path: Path, mark: InferredMark, refused: Refused): Eventually<unknown> {
    const steps = ['value', ...path];
    const key = String(steps.pop());
    const holder = steps.reduce((outer, step) => outer[step] as JsonObject, whole);
    const failed = (error: unknown): never => {
      if (!(error instanceof Refusal)) throw error;
      return refused({ ...error.issue, path: path.map((step) => `/${step}`).join('') + error.issue.path }, mark);
    };
    const store = (parsed: unknown): void => {
      if (parsed !== undefined || Object.hasOwn(holder, key)) holder[key] = parsed;
    };
    try {
      const parsed = this.#libraryParser(mark)(own(holder, key));
      return isThenable(parsed) ? parsed.then(store, failed) : store(parsed);
    } catch (error) {
      return failed(error);
    }
  }
}
