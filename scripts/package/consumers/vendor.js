// Loads every package that a bundled client may need later, such as for a sign-in or for tracing.
import assert from 'node:assert/strict';
import loaders from '../node_modules/mcprig/dist/vendor.cjs';

for (const [name, load] of Object.entries(loaders)) assert.ok(load(), name);
console.log('loaded');
