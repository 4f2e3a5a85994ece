// The one place where what a user typed becomes something to connect to.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { type ConnectOptions, connect, type Target } from '../client/connect.ts';
import type { Client } from '../client/index.ts';
import { ToolkitError, usageError } from '../common/errors.ts';
import { installedFile } from '../common/installation.ts';
import { parseWebUrl } from '../common/network.ts';
import { isSecretName, Redactor } from '../common/secrets.ts';
import { quote } from '../common/text.ts';
import { learnHeader, parseEnv, parseHeaders } from './settings.ts';

export interface TargetWords {
  /** The word before `--`. */
  target?: string | undefined;
  /** The words after `--`. */
  command?: readonly string[] | undefined;
  header?: readonly string[] | undefined;
  env?: readonly string[] | undefined;
  cwd?: string | undefined;
}

export type ParsedTarget = Target & { /** Modules that we serve ourselves. */ hosted?: true };

const TARGET_HINT = 'Give a URL, a module file or folder, or a command after --, as in: mcprig probe -- node server.js';

/** Secrets among the settings are given to `secrets`, so that no output repeats them. */
export function parseTarget(
  { target, command = [], header = [], env = [], cwd }: TargetWords,
  secrets: Redactor,
): ParsedTarget {
  const [program, ...args] = command;
  if (target !== undefined && program !== undefined)
    throw usageError('usage', 'There is both a target and a command after --.', TARGET_HINT);
  secrets.addSecretsOf(process.env);

  const url = target === undefined ? undefined : parseWebUrl(target);
  if (url) {
    if (env.length > 0 || cwd !== undefined)
      throw usageError(
        'usage',
        '--env and --cwd apply only to a server that mcprig starts.',
        'Use --header to pass something to a URL.',
      );
    secrets.add('password', percentDecode(url.password));
    secrets.addSecretsOf(Object.fromEntries(url.searchParams));
    return { url, headers: parseHeaders(header, secrets) };
  }

  if (header.length > 0)
    throw usageError(
      'usage',
      '--header applies only to a URL.',
      'Use --env to pass something to a server that mcprig starts.',
    );
  const launch = { env: parseEnv(env, secrets), cwd };
  if (program) return { command: program, args, ...launch };
  if (target === undefined) throw usageError('usage', 'There is no target.', TARGET_HINT);
  if (existsSync(target))
    return {
      command: process.execPath,
      args: [installedFile('bin/mcprig.js'), 'serve', resolve(target)],
      ...launch,
      hosted: true,
    };
  const fix = /^[\w.-]+:\d+(\/|$)/.test(target) ? `For a URL, write http://${target}` : TARGET_HINT;
  throw usageError('target.not-found', `${quote(target)} is neither an http(s) URL nor a file or folder.`, fix);
}

/** Knows only what is named as a secret. Other settings, such as a folder, belong in a result. */
export function credentialsOf(target: ParsedTarget): Redactor {
  const credentials = new Redactor();
  credentials.addSecretsOf(process.env);
  if ('command' in target) credentials.addSecretsOf(target.env ?? {});
  else
    for (const [name, value] of Object.entries(target.headers ?? {}))
      if (isSecretName(name)) learnHeader(name, value, credentials);
  return credentials;
}

export async function connectTo(target: ParsedTarget, options: ConnectOptions): Promise<Client> {
  if (!target.hosted) return connect(target, options);
  // Our own server needs no probing, however long its first compile takes.
  const era = options.protocol
    ? options.era
    : options.era === 'legacy' || options.era === 'prefer-legacy'
      ? 'legacy'
      : 'modern';
  return connect(target, { ...options, era }).catch((error) => {
    const { exitCode, stderr } =
      error instanceof ToolkitError ? (error.details ?? {}) : ({} as Record<string, unknown>);
    const [, message, fix] = /^error: (.*)\n\s*fix: (.*)/ms.exec(String(stderr)) ?? [];
    // A module that does not load is an unusable input file, not a dead server.
    throw exitCode === 2 && message && fix ? usageError('module.invalid', message, fix) : error;
  });
}
