name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y redis-server nginx-light chromium-browser tmux zsh fish
      - run: npm ci
      - if: runner.os == 'Linux'
        run: npm ci --prefix test/runtimes
      - run: npm run lint
      - run: npm run typecheck
      - run: npm test && npm run test:slow
        env:
          # Only Linux has every program. Elsewhere the tests that need one are skipped.
          CI: ${{ runner.os == 'Linux' }}
