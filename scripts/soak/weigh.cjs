// Preloaded into a proxy, which has no tool of its own to report its memory.
process.on('SIGUSR2', () => {
  globalThis.gc();
  process.stdout.write(JSON.stringify(process.memoryUsage()));
});
