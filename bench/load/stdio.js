// The stdio load generator: bursts of requests in one write, each burst sent once the last is fully answered.
import { checkedResult, encoder, initialize, initialized, nextId } from './requests.js';

const BURST = 100;

export async function connectStdio(server, era) {
  const { stdin, stdout } = server.child;
  let burst;
  let unfinished = '';

  function receive(line) {
    const message = JSON.parse(line);
    if (message.method) return;
    const result = checkedResult(burst.request, message, burst.unanswered.delete(message.id));
    if (burst.unanswered.size === 0) burst.resolve(result);
  }

  stdout.setEncoding('latin1').on('data', (data) => {
    const lines = (unfinished + data).split('\n');
    unfinished = lines.pop();
    try {
      lines.forEach(receive);
    } catch (error) {
      burst?.reject(error);
    }
  });
  server.ended.then(() => burst?.reject(server.exitError()));

  function sendBurst(request, size) {
    const encode = encoder(request, era);
    const ids = Array.from({ length: size }, nextId);
    return new Promise((resolve, reject) => {
      burst = { request, unanswered: new Set(ids), resolve, reject };
      stdin.write(`${ids.map(encode).join('\n')}\n`, 'latin1');
    });
  }

  if (era === 'legacy') {
    await sendBurst(initialize, 1);
    stdin.write(`${initialized}\n`);
  }

  return {
    send: (request) => sendBurst(request, 1),

    /** Repeats a request for a time, and returns how many were answered. */
    async load(request, durationMs, size = BURST) {
      const end = performance.now() + durationMs;
      let answered = 0;
      do {
        await sendBurst(request, size);
        answered += size;
      } while (performance.now() < end);
      return answered;
    },
  };
}
