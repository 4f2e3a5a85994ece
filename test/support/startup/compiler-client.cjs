// Puts a connection to compiler-service.js in the place of the compiler's thread.
// A server under --watch keeps its own, because a reload depends on what that thread compiled before.
const { TEST_COMPILER } = process.env;
const SCRIPT = require('node:path').join(__dirname, '../../../dist/compile-worker.cjs');

if (TEST_COMPILER && !process.argv.includes('--watch')) {
  const { EventEmitter } = require('node:events');
  const threads = require('node:worker_threads');

  class SharedCompiler extends EventEmitter {
    postMessage(message) {
      if (message === null) return;
      const { deserialize, serialize } = require('node:v8');
      const chunks = [];
      require('node:net')
        .connect(TEST_COMPILER)
        .on('error', (error) => this.emit('error', error))
        .on('data', (chunk) => chunks.push(chunk))
        .on('end', () => {
          const { outcome, error } = deserialize(Buffer.concat(chunks));
          this.emit(error ? 'error' : 'message', error ?? outcome);
        })
        .end(serialize({ script: SCRIPT, message }));
    }

    ref() {}
    unref() {}
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, args, target) =>
      args[0] === SCRIPT ? new SharedCompiler() : Reflect.construct(Worker, args, target),
  });
  require('node:module').syncBuiltinESMExports();
}
