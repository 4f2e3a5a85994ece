// Every Node process that a test starts loads this through NODE_OPTIONS. Most of a test's time goes on starting them.

/** The mock servers, and others that would only pay for it. */
const GAINS_NOTHING = /[\\/](server\.[cm]js|scripted\.js|stdio\.js|relay\.cjs)$/;

if (!GAINS_NOTHING.test(process.argv[1] ?? '')) {
  require('./code-cache.cjs');
  require('./compiler-client.cjs');
  require('./webassembly.cjs');
}
