import { ChildProcess } from 'node:child_process';
import { createRequire, Module } from 'node:module';
import { Server, Socket } from 'node:net';
import * as ajvSource from '../../src/schema/ajv.ts';

// Keeps the unit tests quick: one that starts a process or opens a socket fails.
const refuse = () => {
  throw new Error('A unit test may not start a process or open a socket. Take its file off UNIT in vitest.config.js.');
};

ChildProcess.prototype.spawn = refuse;
Server.prototype.listen = refuse;
Socket.prototype.connect = refuse;

// The source loads Ajv and its compiled meta-schemas from the build. Here they come from Ajv's own package.
const require = createRequire(import.meta.url);
const metaSchemas = new Map();

function metaSchema(name) {
  if (!metaSchemas.has(name)) {
    const ajv = new (require(`ajv/dist/${name}.js`))({ strict: false, strictNumbers: true });
    metaSchemas.set(name, ajv.getSchema(ajv.defaultMeta()));
  }
  return metaSchemas.get(name);
}

const load = Module._load;
// This file runs again for each test file of a worker.
if (load.name !== 'loadWithoutBuild') {
  Module._load = function loadWithoutBuild(name, ...rest) {
    if (name === '#ajv') return ajvSource;
    return name.startsWith('#meta-schema/') ? metaSchema(name.split('/')[1]) : load.call(this, name, ...rest);
  };
}
