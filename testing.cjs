// `require('mcprig/testing')`. Jest's own loader cannot import the ES modules that we compile, so this asks for Node's.
const { createRequire } = require('node:vm').runInThisContext("process.getBuiltinModule('node:module')");

module.exports = createRequire(__filename)('./dist/core.cjs').testing();
