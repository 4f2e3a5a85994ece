// Holds our message shapes to the official schemas: npm run check:shapes -- <folder>
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { checkFitting, compareMethods, compareVerdicts } from './shapes/checks.js';
import { CORRECTIONS, INEXPRESSIBLE } from './shapes/exceptions.js';
import { OfficialSchema } from './shapes/official.js';
import { MODERN, REVISIONS } from './shapes/ours.js';
import { subjectsOf } from './shapes/subjects.js';

const folder = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '');
const missing = [...REVISIONS, 'tasks'].find((name) => !existsSync(join(folder, name, 'schema.json')));
if (missing) {
  console.error(`${join(folder, missing, 'schema.json')} does not exist.
Usage: npm run check:shapes -- <folder>
The folder holds the official <revision>/schema.json of each revision, and tasks/schema.json from the Tasks extension.`);
  process.exit(2);
}

const schemas = [
  ...REVISIONS.map((revision) => new OfficialSchema(folder, revision, revision)),
  new OfficialSchema(folder, 'tasks', MODERN),
];
const subjects = schemas.flatMap(subjectsOf);
const verdicts = compareVerdicts(subjects);
const fitting = checkFitting(subjects);

const problems = [
  ...schemas.flatMap(compareMethods),
  ...verdicts.problems,
  ...fitting.problems,
  ...schemas.flatMap((schema) => [
    ...schema.unusedExamples().map((name) => `${schema.name}: the examples of ${name} were not compared`),
    ...schema.needlessCorrections().map(({ at }) => `${schema.name}: the exception for ${at} no longer applies`),
  ]),
];

for (const problem of problems) console.error(problem);
console.log(
  `${subjects.length} shapes, ${verdicts.count} verdicts compared, ${fitting.count} values fitted, ` +
    `${CORRECTIONS.length + INEXPRESSIBLE.length} listed exceptions, ${problems.length} problems`,
);
process.exitCode = problems.length > 0 ? 1 : 0;
