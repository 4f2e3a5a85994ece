import { isDeepStrictEqual } from 'node:util';
import { INEXPRESSIBLE } from './exceptions.js';
import { distinct, fieldsOf, forEachMutation } from './instances.js';
import { ours } from './ours.js';
import { methodTableOf } from './subjects.js';

const onlyIn = (names, others) => names.filter((name) => !others.includes(name));

/** Each side may send the same requests and notifications by our table as by the official unions. */
export function compareMethods(official) {
  const { registry } = ours;
  const table = Object.keys(methodTableOf(official));
  const differences = (what, mine, theirs) => [
    ...onlyIn(mine, theirs).map((name) => `${official.name}: only we have ${name} as ${what}`),
    ...onlyIn(theirs, mine).map((name) => `${official.name}: we lack ${name} as ${what}`),
  ];
  // The extension publishes no unions.
  if (official.name === 'tasks') {
    return differences('a method', table, onlyIn([...official.methods.keys()], official.methodsIn('InputRequest')));
  }
  return ['Client', 'Server'].flatMap((sender) =>
    ['Request', 'Notification'].flatMap((kind) => {
      const mine = table.filter((name) => {
        const method = registry.find(name, official.revision, sender.toLowerCase());
        return method && !method.extension && Boolean(method.result) === (kind === 'Request');
      });
      return differences(`a ${sender}${kind}`, mine, official.methodsIn(`${sender}${kind}`));
    }),
  );
}

/** The same message in every revision that has it. The extension's tasks are another protocol than the core's. */
const relativesOf = (subject, subjects) =>
  subjects.filter(({ name, own }) => name === subject.name && own === subject.own);

/** Values of the other revisions are tried too: they show a field that we check too early or too late. */
export function compareVerdicts(subjects) {
  const problems = new Map();
  let count = 0;
  for (const subject of subjects) {
    const { check } = subject.shape.at(subject.official.revision);
    const relatives = [subject, ...relativesOf(subject, subjects)];
    const seen = new Set();
    for (const given of distinct(relatives.flatMap(({ instances, examples }) => [...instances, ...examples]))) {
      const value = structuredClone(given);
      const compare = (path, change) => {
        count++;
        const issue = check(value);
        const accepted = subject.accepts(value);
        if (accepted === !issue) return accepted;
        const where = `${subject.official.name} ${subject.name}${issue?.path ?? path}`;
        const verdict = issue ? `only we refuse it (${issue.problem})` : 'only we accept it';
        problems.set(where, `${where}: ${verdict}, given ${change ?? JSON.stringify(value)}`);
        return false;
      };
      if (compare('')) forEachMutation(value, compare, seen);
    }
  }
  return { count, problems: [...problems.values()] };
}

const ERA_PARTS = ['_meta', 'resultType', 'ttlMs', 'cacheScope'];
const partsOf = (value, wanted) =>
  Object.fromEntries(Object.entries(value).filter(([key]) => ERA_PARTS.includes(key) === wanted));

/** Data that belongs to an author, in which no field is the protocol's. */
const AUTHORS_OWN = /\/(inputSchema|outputSchema|structuredContent|metadata|experimental|_meta)[(/]/;

/** A value of any revision, fitted to another, is accepted there and has no field that only other revisions define. */
export function checkFitting(subjects) {
  const problems = new Set();
  const excused = new Set();
  let count = 0;
  for (const target of subjects.filter(({ own }) => own)) {
    const { revision } = target.official;
    const valid = target.instances.filter(target.accepts);
    const defined = new Set(target.instances.flatMap((value) => fieldsOf(value)));
    const report = (problem) => problems.add(`${target.official.name} ${target.name}: ${problem}`);
    for (const source of relativesOf(target, subjects)) {
      for (const instance of source.instances.filter(source.accepts)) {
        count++;
        const value = partsOf(instance, false);
        const fitted = JSON.parse(JSON.stringify(ours.fitTo(revision, target.own, value)));
        if (source === target && !isDeepStrictEqual(fitted, value)) {
          report(`fitting loses ${onlyIn(fieldsOf(value), fieldsOf(fitted))}, which the revision defines`);
        }
        const whole = { ...partsOf(valid[0], true), ...fitted };
        if (target.accepts(whole)) {
          const foreign = fieldsOf(fitted).filter((field) => !defined.has(field) && !AUTHORS_OWN.test(field));
          for (const field of foreign) report(`fitting leaves ${field}`);
          continue;
        }
        const path = target.shape.at(revision).check(whole)?.path;
        const excuse = INEXPRESSIBLE.find((each) => each.in.includes(revision) && each.at === target.name + path);
        if (excuse) excused.add(`${revision} ${excuse.at}`);
        else report(`a fitted value is refused at ${path}`);
      }
    }
  }
  const listed = INEXPRESSIBLE.flatMap((each) => each.in.map((revision) => `${revision} ${each.at}`));
  const needless = onlyIn(listed, [...excused]).map((where) => `${where}: the exception no longer applies`);
  return { count, problems: [...problems, ...needless] };
}
