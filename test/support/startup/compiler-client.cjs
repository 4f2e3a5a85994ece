// Puts a connection to compiler-service.js in the place of the compiler's thread.
// A server under --watch keeps its own, because a reload depends on what that thread compiled before.
const { TEST_COMPILER } = process.env;

if (TEST_COMPILER && !process.argv.includes('--watch')) {
  const { EventEmitter } = require('node:events');
  const threads = require('node:worker_threads');

  class SharedCompiler extends EventEmitter {
    #script;

    constructor(script) {
      super();
      this.#script = script;
    }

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
        .end(serialize({ script: this.#script, message }));
    }

    ref() {}
    unref() {}
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, args, target) =>
      String(args[0]).endsWith('compile-worker.cjs')
        ? new SharedCompiler(String(args[0]))
        : Reflect.construct(Worker, args, target),
  });
}
