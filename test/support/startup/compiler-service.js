// Starting TypeScript takes ten times as long as compiling a fixture, so one run of the tests starts it once.
// This runs the product's own compiler thread, and compiler-client.cjs sends it the work of every process that a test starts.
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { deserialize, serialize } from 'node:v8';
import { Worker } from 'node:worker_threads';

export async function startSharedCompiler(scratch) {
  let current;
  let queue = Promise.resolve();

  async function compile({ script, message }) {
    // In watch mode the script is rebuilt between runs.
    const version = `${script} ${statSync(script).mtimeMs}`;
    if (current?.version !== version) {
      await current?.worker.terminate();
      current = { version, worker: new Worker(script, { execArgv: [] }) };
    }
    current.worker.postMessage(message);
    const [outcome] = await once(current.worker, 'message');
    return outcome;
  }

  const path = join(process.platform === 'win32' ? '\\\\?\\pipe' : '', scratch, 'compiler.sock');
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    // A test may kill a process while it waits.
    socket.on('error', () => {});
    buffer(socket.iterator({ destroyOnReturn: false })).then(
      (request) => {
        queue = queue
          .then(async () => socket.end(serialize({ outcome: await compile(deserialize(request)) })))
          .catch((error) => {
            current = void current?.worker.terminate();
            socket.end(serialize({ error }));
          });
      },
      () => {},
    );
  }).listen(path);
  await once(server, 'listening');

  return {
    path,
    async close() {
      server.close();
      await current?.worker.terminate();
    },
  };
}
