import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Node loads the built library itself, as it does for users.
    server: { deps: { external: [/\/dist\//] } },
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/global-setup.js',
    setupFiles: 'test/support/setup.js',
    // Most tests wait on processes and sockets, so one worker a core leaves the machine idle.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 25 } },
  },
});
