// Everyday changes, in the schemas that Zod and Pydantic write for them.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { repoPath } from '../support/project.js';
import { classesOf, drift } from './support.js';

const cat = (more) => z.object({ kind: z.literal('cat'), name: z.string().describe('Its name.'), ...more });
const dog = z.object({ kind: z.literal('dog'), note: z.string().optional() });
const pets = (...members) => z.discriminatedUnion('kind', members);
const choice = (...names) => z.enum(names);

function tree(more) {
  const node = z.object({ value: z.number(), children: z.lazy(() => z.array(node)), ...more });
  return node;
}

/** The second allows more than the first. */
const WIDER = [
  ['a new choice', choice('a'), choice('a', 'b')],
  ['a choice that becomes any text', choice('a', 'b'), z.string()],
  ['a literal that becomes a union', z.literal('a'), z.union([z.literal('a'), z.literal(2)])],
  ['a value that becomes nullable', cat(), cat().nullable()],
  ['a value that becomes optional', z.string(), z.string().optional()],
  ['a value that may be a list', z.string().min(1), z.union([z.string().min(1), z.array(z.string())])],
  ['a higher limit', z.int().max(10).nullable(), z.int().max(50).nullable()],
  ['an integer that becomes a number', z.int().positive(), z.number().min(1)],
  ['a dropped format', z.email(), z.string()],
  ['a new key of a record', z.partialRecord(choice('a'), z.int()), z.partialRecord(choice('a', 'b'), z.int())],
  ['a tuple that gains a rest', z.tuple([z.string()]), z.tuple([z.string()], z.number())],
  ['a new member of a discriminated union', pets(cat(), dog), pets(cat(), dog, z.object({ kind: z.literal('fox') }))],
  [
    'an object that becomes a discriminated union',
    z.object({ kind: z.literal('dog') }),
    pets(z.object({ kind: z.literal('dog') }), z.object({ kind: z.literal('fox') })),
  ],
  ['a new choice deep in a recursive type', tree({ tag: choice('a') }), tree({ tag: choice('a', 'b') })],
];

const extra = { note: z.int().describe('A new one.').optional() };

const ADDED = [
  ['an object', cat(), cat(extra)],
  ['a strict object', cat().strict(), cat(extra).strict()],
  ['a loose object', cat().loose(), cat(extra).loose()],
  ['a nullable object in a list', z.array(cat().nullable()), z.array(cat(extra).nullable())],
  ['one member of a union, under a name that another has', pets(cat(), dog), pets(cat(extra), dog)],
  ['a recursive type', tree(), tree(extra)],
  ['the values of a record', z.record(z.string(), cat()), z.record(z.string(), cat(extra))],
];

describe.each([
  ['draft-2020-12', 'inline'],
  ['draft-2020-12', 'ref'],
  ['draft-7', 'ref'],
])('Zod, writing %s with reused schemas %s', (target, reused) => {
  const between = (io, ...types) =>
    classesOf(drift(`${io}Schema`, ...types.map((x) => z.toJSONSchema(z.object({ x, y: x }), { io, target, reused }))));

  test.each(WIDER)('%s', (_name, narrow, wide) => {
    expect([between('input', narrow, wide), between('output', wide, narrow)]).toEqual(['compatible', 'compatible']);
    for (const classes of [between('input', wide, narrow), between('output', narrow, wide)])
      expect(classes).toContain('breaking');
  });

  test.each(ADDED)('an optional property of %s', (_name, was, now) => {
    for (const io of ['input', 'output']) {
      expect(between(io, was, now)).toBe('compatible');
      expect(between(io, now, was)).toContain('breaking');
    }
  });
});

// Written by Pydantic 2.13.
const PYDANTIC = JSON.parse(readFileSync(repoPath('test/pin/pydantic.json'), 'utf8'));

test.each(Object.entries(PYDANTIC))('Pydantic: %s', (_name, [was, now]) => {
  // A discriminator's mapping is text that the model reads.
  const changes = drift('inputSchema', was, now).filter(({ what }) => !what.endsWith('/discriminator changed'));
  expect(classesOf(changes)).toBe('compatible');
  expect(classesOf(drift('inputSchema', now, was))).toContain('breaking');
});
