#!/usr/bin/env node
// This folder is CommonJS, which starts sooner than an ES module does.
require('../dist/launch.cjs').launch(process.argv.slice(2));
