// Every Node process that a test starts loads this through NODE_OPTIONS. Most of a test's time goes on starting them.
require('./code-cache.cjs');
require('./compiler-client.cjs');
require('./webassembly.cjs');
