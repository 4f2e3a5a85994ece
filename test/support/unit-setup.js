// Keeps the unit tests quick: one that starts a process or opens a socket fails.
import { ChildProcess } from 'node:child_process';
import { Server, Socket } from 'node:net';

const refuse = () => {
  throw new Error('A unit test may not start a process or open a socket. Take its file off UNIT in vitest.config.js.');
};

ChildProcess.prototype.spawn = refuse;
Server.prototype.listen = refuse;
Socket.prototype.connect = refuse;
