#!/usr/bin/env node
// This folder is CommonJS, which starts sooner than an ES module does.
const words = process.argv.slice(2);

require('../dist/launch.cjs').launch(words).main(words);
