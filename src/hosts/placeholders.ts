// Expands an entry's placeholders as its host would, and reports those that the host would not expand.

import { basename, dirname, resolve, sep } from 'node:path';
import { fromHome, homeFolder } from '../common/home.ts';
import { own, stringify } from '../common/json.ts';
import { isSecretName } from '../secrets/names.ts';
import { tryReadText } from './files.ts';
import type { Placeholder } from './host.ts';
import { type Host, placeholderFor } from './hosts.ts';
import { fatal, type Problem, warning } from './problem.ts';

export type Variables = Readonly<Record<string, string | undefined>>;

export interface ExpansionContext {
  host: Host;
  project: string;
  /** The config that has the entry. */
  file: string;
  variables: Variables;
  /** The values that the host asks its user for, by id, each with its default if it has one. */
  inputs: Variables;
  /** It belongs to a Claude Code plugin. */
  isPlugin?: true;
}

const PLACEHOLDER = /\$\{([^{}]+)\}|\$([A-Za-z_]\w*)|%([A-Za-z_]\w+)%|\{((?:env|file):[^{}]+)\}/g;

const PLUGIN_INPUT = /^(CLAUDE_PLUGIN_DATA$|user_config\.)/;
const PLUGIN_ONLY = 'which Claude Code fills in only for a plugin';
const NO_MANIFEST = 'Write the value itself. If this is a plugin, give it a .claude-plugin/plugin.json.';

/** The fix for each variable that Claude Code sets only in a plugin's config. */
const PLUGIN_VARIABLES: Record<string, string> = {
  CLAUDE_PLUGIN_ROOT: NO_MANIFEST,
  CLAUDE_PLUGIN_DATA: NO_MANIFEST,
  CLAUDE_PROJECT_DIR: `Write \${CLAUDE_PROJECT_DIR:-.}`,
};

/** The variables and inputs that the placeholders in a value name, in any host's form or a shell's. */
export const variablesNamedIn = (value: unknown): string[] =>
  Array.from(stringify(value).matchAll(PLACEHOLDER), ([, braced, bare, percent, plain]) =>
    (braced ?? bare ?? percent ?? plain ?? '').replace(/^(env|input):(?!-)|:-.*/gs, ''),
  );

export class Expander {
  readonly problems: Problem[] = [];
  /** What was filled in, by name. Any of it may be secret. */
  readonly filled: Record<string, string> = {};
  /** Values that only the running host has. */
  readonly wanted = new Set<string>();
  /** The ids of the inputs that were filled in. */
  readonly inputs = new Set<string>();
  readonly #context: ExpansionContext;
  readonly #editor: Record<string, string>;

  constructor(context: ExpansionContext) {
    const { project } = context;
    this.#context = context;
    this.#editor = {
      workspaceFolder: project,
      workspaceRoot: project,
      workspaceFolderBasename: basename(project),
      userHome: homeFolder(),
      pathSeparator: sep,
      '/': sep,
    };
  }

  /** `isForProgram` is true for a variable that the started program expands itself, as shells and mcp-remote do. */
  expand(text: string, field: string, isForProgram: (name: string) => boolean = () => false): string {
    return text.replace(PLACEHOLDER, (whole, braced?: string, bare?: string, percent?: string, plain?: string) => {
      if (plain) return this.#withoutDollar(whole, plain, field);
      const { form, name, fallback } = this.#read(braced, bare, percent);
      const isKnown = this.#context.host.placeholders.includes(form) || (form === 'input' && PLUGIN_INPUT.test(name));
      if (isKnown && (form !== 'percent' || (process.platform === 'win32' && field.startsWith('env.'))))
        return this.#valueOf(form, name, fallback, field) ?? whole;
      // A lone $ or % is as likely part of a password.
      const isPlaceholder = braced
        ? /^\w/.test(braced)
        : /^[A-Z]+(_[A-Z\d]+)+$/.test(name) || Object.hasOwn(this.#context.variables, name);
      if (isPlaceholder && !isForProgram(name)) this.#reportUnexpanded(whole, form, name, field);
      return whole;
    });
  }

  /** The value of a variable that an entry names directly, without a placeholder. */
  variable(name: string, field: string, severity = fatal): string | undefined {
    const value = this.#lookUp(name);
    if (value) return value;
    const pluginFix = own(PLUGIN_VARIABLES, name);
    const why = pluginFix ? PLUGIN_ONLY : `which ${value === '' ? 'is empty' : 'is not set'} here`;
    const fix = pluginFix ?? `Set ${name} where the host starts, and where mcprig runs.`;
    this.problems.push(severity('variables', `${field} uses the variable ${name}, ${why}.`, fix));
    return undefined;
  }

  /** The text of a file that an entry names. */
  file(written: string, field: string): string | undefined {
    const text = tryReadText(resolve(this.#context.project, written));
    if (typeof text === 'string') return text;
    this.problems.push(fatal('variables', `${field} uses a file that cannot be read. ${text.message}`, text.fix));
    return undefined;
  }

  #read(braced?: string, bare?: string, percent?: string): { form: Placeholder; name: string; fallback?: string } {
    if (braced === undefined) return { form: bare ? 'bare' : 'percent', name: bare ?? percent ?? '' };
    if (this.#context.isPlugin && PLUGIN_INPUT.test(braced)) return { form: 'input', name: braced };
    const [, prefix, name = ''] = /^(env|input|file):(?!-)(.+)$/s.exec(braced) ?? [];
    if (prefix) return { form: prefix as Placeholder, name };
    const [, variable, fallback] = /^([A-Za-z_]\w*)(?::-(.*))?$/s.exec(braced) ?? [];
    const isEditors = own(this.#editor, braced) !== undefined || variable === undefined;
    return isEditors ? { form: 'editor', name: braced } : { form: 'braces', name: variable, fallback };
  }

  /** A file's path starts from the folder of the config. */
  #withoutDollar(whole: string, inner: string, field: string): string {
    const isFile = inner.startsWith('file:');
    const name = inner.slice(inner.indexOf(':') + 1);
    if (!this.#context.host.placeholders.includes('no-dollar')) {
      this.#reportUnexpanded(whole, isFile ? 'file' : 'env', name, field);
      return whole;
    }
    const path = () => resolve(dirname(this.#context.file), fromHome(name));
    return (isFile ? this.#fileText(path(), field) : this.#placeholderValue(name, field)) ?? whole;
  }

  #lookUp(name: string): string | undefined {
    const value = own(this.#context.variables, name);
    if (value) this.filled[name] = value;
    return value;
  }

  #valueOf(form: Placeholder, name: string, fallback: string | undefined, field: string): string | undefined {
    if (form === 'file') return this.#fileText(name, field);
    if (form === 'input') return this.#input(name, field);
    if (form === 'editor') {
      const value = own(this.#editor, name) ?? this.#lookUp(name);
      if (value === undefined) this.wanted.add(name);
      return value;
    }
    if (fallback !== undefined) return this.#lookUp(name) || fallback;
    return form === 'bare' && !/^[A-Z\d_]+$/.test(name) ? this.#lookUp(name) : this.#placeholderValue(name, field);
  }

  /** Some hosts start a server although a variable in its environment has no value. */
  #placeholderValue(name: string, field: string): string | undefined {
    const { title, envKey, unsetBecomes } = this.#context.host;
    const value = this.#lookUp(name);
    if (value || !unsetBecomes || !field.startsWith(`${envKey}.`) || own(PLUGIN_VARIABLES, name))
      return this.variable(name, field);
    const isLiteral = unsetBecomes === 'placeholder' && value === undefined;
    // The server would send the placeholder to its service as a credential.
    const severity = isLiteral && [name, field.slice(envKey.length + 1)].some(isSecretName) ? fatal : warning;
    const outcome = ` ${title} starts the server with ${isLiteral ? 'the placeholder itself' : 'an empty string'} in its place.`;
    this.variable(name, field, (kind, message, fix) => severity(kind, message + outcome, fix));
    return isLiteral ? undefined : '';
  }

  #fileText(path: string, field: string): string | undefined {
    const text = this.file(fromHome(path), field)?.trim();
    if (text) this.filled[basename(path)] = text;
    return text;
  }

  #input(id: string, field: string): string | undefined {
    const { inputs, isPlugin } = this.#context;
    const value = this.#lookUp(id) || own(inputs, id);
    if (value !== undefined) {
      this.inputs.add(id);
      return value;
    }
    const [list, fix] = isPlugin
      ? ['"userConfig"', "Add that option to the plugin's manifest."]
      : ['"inputs"', `Add an input with the id ${id}.`];
    if (Object.hasOwn(inputs, id)) this.wanted.add(id);
    else this.problems.push(fatal('variables', `${field} uses the input ${id}, which ${list} does not list.`, fix));
    return undefined;
  }

  #reportUnexpanded(whole: string, form: Placeholder, name: string, field: string): void {
    const { host } = this.#context;
    const instead = ['editor', 'input', 'file'].includes(form) ? undefined : placeholderFor(host, name);
    const byName = host.keys.includes('env_vars') ? ', or name the variable in env_vars or bearer_token_env_var' : '';
    const write = form === 'bare' || form === 'percent' ? 'If it is meant as a variable, write' : 'Write';
    this.problems.push(
      warning(
        'variables',
        `${field} holds ${whole.replace(/:-.*\}/s, ':-…}')}, which ${host.title} does not fill in: the server gets that text unchanged.`,
        instead ? `${write} ${instead}` : `${write} the value itself${byName}.`,
      ),
    );
  }
}
