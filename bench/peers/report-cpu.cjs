// Preloaded into a client, to tell what that process alone has used: a server that it started does not count.
process.on('exit', () => {
  const { user, system } = process.cpuUsage();
  require('node:fs').writeFileSync(process.env.CPU_REPORT, String((user + system) / 1000));
});
