import { pbkdf2Sync } from 'node:crypto';

export default class Cpu {
  /** Computes for about 2 ms first. */
  echo(text: string) {
    pbkdf2Sync(text, 'salt', 10_000, 32, 'sha256');
    return text;
  }
}
