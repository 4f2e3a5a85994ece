// What a server's last words mean.

const SIGNATURES: [said: RegExp, fix: string][] = [
  [
    /No module named '?mcp\.server\.fastmcp/,
    'Version 2 of the Python package mcp dropped that module. Require mcp<2, as in: uvx --with "mcp<2" …',
  ],
  [
    /(Cannot find (module|package)|ENOENT|ENOTEMPTY).*[\\/]_npx[\\/]/,
    "npx's cache is damaged. Delete the folder under _npx that the error names.",
  ],
  [/npm (error|ERR!) (code E404|404)/, 'The registry has no such package. Check its name.'],
  [
    /No module named/,
    'Install that module for the very Python that the command starts, or start the one in your virtual environment.',
  ],
  [
    /Cannot find (module|package)|ERR_MODULE_NOT_FOUND/,
    "Install the server's dependencies and build it, or correct the path.",
  ],
  [
    /EADDRINUSE|[Aa]ddress already in use/,
    'Its port is taken, perhaps by another copy of it. Stop that, or choose another port.',
  ],
  [/Cannot connect to the Docker daemon|docker daemon is not running/i, 'Start Docker.'],
  [/input device is not a TTY/, 'Give docker run -i without -t.'],
  [
    /NODE_MODULE_VERSION|EBADENGINE|ERR_UNKNOWN_FILE_EXTENSION|ERR_REQUIRE_ESM|bad option:|SyntaxError: Unexpected token/,
    'This runtime may be the wrong version for it. Give the full path of the right one.',
  ],
  [/Ok to proceed\?/, 'npx is waiting for a yes. Add -y.'],
  [
    /(environment variable|env var).*(required|missing|not set)|(missing|required).*(environment variable|env var)|KeyError: '[A-Z_]+'/i,
    "It lacks a variable. Give it with -e, and in the env of the host's entry.",
  ],
  [
    /\b[A-Z]+(_[A-Z\d]+)+\b.*\b(required|missing|not set|must be set)|\b[Mm]issing\b.*\b[A-Z]+(_[A-Z\d]+)+\b/,
    "It lacks a variable. Give it with -e, and in the env of the host's entry.",
  ],
  [
    /EACCES|EROFS|[Pp]ermission denied|[Rr]ead-only file system/,
    'It may not use a file that it needs. Check the permissions, and the folder that it starts in.',
  ],
  [
    /\b(listening|running|serving|started)\b.*(https?:\/\/|\bport \d)/i,
    'It seems to serve HTTP. Give its URL as the target, or start it with its option for stdio.',
  ],
  [/^usage:/im, 'It does not understand its arguments. Check them against what it printed.'],
];

export const fixForOutput = (output: string): string | undefined => {
  // Bounded lines, since these patterns backtrack.
  const text = output.replace(/^(.{400}).+$/gm, '$1');
  return SIGNATURES.find(([said]) => said.test(text))?.[1];
};
