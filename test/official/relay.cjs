// The command that the official suite starts for each scenario. It has client.test.js run the client, which is loaded there already.
const [port, url] = process.argv.slice(2);

require('node:net')
  .connect(port, '127.0.0.1')
  .on('data', (failure) => {
    process.stderr.write(failure);
    process.exitCode = 1;
  })
  .end(JSON.stringify({ url, env: process.env }));
