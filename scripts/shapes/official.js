import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { CORRECTIONS } from './exceptions.js';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

export const ref = (name) => ({ $ref: name });

/** One published schema.json with its examples, and with our corrections in place. */
export class OfficialSchema {
  #examples = new Map();
  #usedExamples = new Set();
  #corrections;
  #needed = new Set();
  #reached = new Set();
  #switchedOff;
  // The files use only keywords that all drafts share. `format` is an annotation, as 2020-12 has it by default.
  #ajv = new Ajv({
    strict: false,
    validateFormats: false,
    validateSchema: false,
    inlineRefs: false,
    messages: false,
    code: { optimize: false },
  });

  constructor(folder, name, revision) {
    this.name = name;
    this.revision = revision;
    const file = JSON.parse(readFileSync(join(folder, name, 'schema.json'), 'utf8'), (key, value) => {
      if (key === '$schema' && typeof value === 'string') return undefined;
      return key === '$ref' ? value.split('/').pop() : value;
    });
    this.definitions = file.$defs ?? file.definitions;

    const examples = join(folder, name, 'examples');
    for (const definition of existsSync(examples) ? readdirSync(examples) : []) {
      const values = readdirSync(join(examples, definition)).map((each) => readJson(join(examples, definition, each)));
      this.#examples.set(definition, values);
    }

    this.#corrections = CORRECTIONS.filter((correction) => correction.in.includes(name));
    this.#corrections.forEach(this.#correct, this);
    this.#ajv.addKeyword({
      keyword: 'correction',
      errors: false,
      validate: (index) => {
        this.#reached.add(index);
        return index !== this.#switchedOff;
      },
    });
    for (const [id, definition] of Object.entries(this.definitions)) this.#ajv.addSchema(definition, id);
  }

  /** The published form stays beside the corrected one, so that a verdict can be had without the correction. */
  #correct({ at, to }, index) {
    const steps = at.split('/');
    const key = steps.pop();
    const parent = steps.reduce((node, step) => node?.[step], this.definitions);
    if (!parent?.[key]) return;
    // biome-ignore lint/suspicious/noThenProperty: the JSON Schema keyword
    parent[key] = { if: { correction: index }, then: to(parent[key]), else: parent[key] };
  }

  /** Makes the function that says whether the corrected schema accepts a value. */
  judge(schema) {
    const validate = this.#ajv.compile(schema);
    return (value) => {
      this.#reached.clear();
      const verdict = validate(value);
      for (const index of this.#reached) {
        if (this.#needed.has(index)) continue;
        this.#switchedOff = index;
        if (validate(value) !== verdict) this.#needed.add(index);
        this.#switchedOff = undefined;
      }
      return verdict;
    };
  }

  /** Those that have changed no verdict so far. */
  needlessCorrections() {
    return this.#corrections.filter((_, index) => !this.#needed.has(index));
  }

  examplesOf(definition) {
    this.#usedExamples.add(definition);
    return this.#examples.get(definition) ?? [];
  }

  unusedExamples() {
    return [...this.#examples.keys()].filter((definition) => !this.#usedExamples.has(definition));
  }

  /** The schemas that describe one property, through `$ref` and `allOf`. */
  propertyOf(schema, name) {
    if (schema.$ref) return this.propertyOf(this.definitions[schema.$ref], name);
    const inherited = (schema.allOf ?? []).flatMap((part) => this.propertyOf(part, name));
    return schema.properties?.[name] ? [schema.properties[name], ...inherited] : inherited;
  }

  /** The definition of each request and notification in the file, by its method. */
  get methods() {
    const named = Object.keys(this.definitions).flatMap((definition) =>
      this.propertyOf(ref(definition), 'method').flatMap((method) =>
        method.const ? [[method.const, definition]] : [],
      ),
    );
    // A union of one is published as a copy of its member.
    return new Map(named.filter(([, definition]) => !/^(Client|Server)/.test(definition)));
  }

  /** The methods in a union such as `ClientRequest`. */
  methodsIn(union) {
    const definition = this.definitions[union];
    if (!definition) return [];
    return (definition.anyOf ?? [definition]).flatMap((member) =>
      this.propertyOf(member, 'method').flatMap((method) => method.const ?? []),
    );
  }
}
