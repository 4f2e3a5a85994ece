// Loads large CommonJS files from V8's compiled form.
const fs = require('node:fs');
const Module = require('node:module');
const { basename, dirname, join } = require('node:path');
const { Script } = require('node:vm');

const { TEST_SCRATCH } = process.env;

const OURS = /[\\/]dist[\\/](ajv|redis|undici|opentelemetry|meta-schema-\w+)\.cjs$/;

function runCached(module, filename) {
  const { ino, mtimeMs } = fs.statSync(filename);
  const path = join(TEST_SCRATCH, `${basename(filename)}-${ino}-${mtimeMs}-${process.version}.code`);
  const cachedData = fs.existsSync(path) ? fs.readFileSync(path) : undefined;
  const script = new Script(Module.wrap(`${fs.readFileSync(filename, 'utf8')}\n`), { filename, cachedData });
  const run = script.runInThisContext();
  run(module.exports, Module.createRequire(filename), module, filename, dirname(filename));
  if (cachedData && !script.cachedDataRejected) return;
  // At the exit, because only the functions that have run are kept.
  process.once('exit', () => {
    try {
      fs.writeFileSync(`${path}.${process.pid}`, script.createCachedData());
      fs.renameSync(`${path}.${process.pid}`, path);
    } catch {
      // A test may have limited the size of files.
    }
  });
}

const load = Module._extensions['.js'];
Module._extensions['.js'] = (module, filename) => {
  if (OURS.test(filename)) runCached(module, filename);
  else load(module, filename);
};
