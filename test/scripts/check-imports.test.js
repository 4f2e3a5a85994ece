import { expect, test } from 'vitest';
import { importProblems } from '../../scripts/check-imports.js';

test.for([
  ['a downward import', { 'src/server/a.ts': "import { b } from '../protocol/b.ts';" }, []],
  ['an upward import', { 'src/protocol/a.ts': "import { b } from '../server/b.ts';" }, [/higher layer/]],
  ['an upward type', { 'src/common/a.ts': "export type { B } from '../../commands/b.ts';" }, [/higher layer/]],
  ['an upward import()', { 'src/store/a.ts': "await import('../client/b.ts');" }, [/higher layer/]],
  ['an unknown folder', { 'src/misc/a.ts': '' }, [/no layer/]],
  ['the terminal in commands', { 'commands/a.ts': "import chalk from 'chalk';" }, []],
  ['the terminal elsewhere', { 'src/features/pin/a.ts': "import chalk from 'chalk';" }, [/only commands/]],
  ['an SDK', { 'src/client/a.ts': "import '@modelcontextprotocol/sdk/types.js';" }, [/only for tests/]],
  ['I/O in the protocol', { 'src/protocol/a.ts': "import 'node:fs/promises';" }, [/no I\/O/]],
  ['node:http in the server', { 'src/server/a.ts': "import type { Server } from 'node:http';" }, [/http-adapter/]],
  ['its adapter in the server', { 'src/server/a.ts': "import '../transport/node-http.ts';" }, [/http-adapter/]],
  ['node:http in a transport', { 'src/transport/a.ts': "import 'node:http';" }, []],
  [
    'a cycle through a type',
    { 'src/server/a.ts': "import './b.ts';", 'src/server/b.ts': "import type { A } from './a.ts';" },
    [/Cycle: .*a\.ts → .*b\.ts → .*a\.ts/],
  ],
  [
    'two features that use each other',
    { 'src/features/pin/a.ts': "import '../new/b.ts';", 'src/features/new/c.ts': "import '../pin/d.ts';" },
    [/Cycle: src\/features\/pin → src\/features\/new/],
  ],
])('%s', ([, sources, expected]) => {
  expect(importProblems(sources)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
