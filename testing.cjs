// `require('mcprig/testing')`. Jest's own `require` cannot load ES modules, so this uses Node's.
const { createRequire } = require('node:vm').runInThisContext("process.getBuiltinModule('node:module')");

module.exports = createRequire(__filename)('./dist/lib/testing.js');
