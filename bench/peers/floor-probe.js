// The least that a client can do to list the tools of the stdio server named in its arguments: two starts of Node.
import { spawnSync } from 'node:child_process';

const [command, ...args] = process.argv.slice(2);
const { stdout } = spawnSync(command, args, { input: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n' });
process.stdout.write(stdout);
