// What a published server says about itself, from the project's package.json and its constructor settings.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { valid } from 'semver';
import { usageError } from '../../../common/errors.ts';
import { readBytes } from '../../../common/files.ts';
import { quote } from '../../../common/text.ts';
import { isFile } from '../../../hosts/files.ts';
import { folderWith } from '../../../modules/package-json.ts';
import { identityOfPackage, type PackageIdentity, textIn, withoutScope } from '../../../server/catalog/identity.ts';
import type { CompiledProject, Files, PackedSetting } from '../format.ts';
import { durableUsesOf } from '../store-uses.ts';
import { packageFields } from './node.ts';

export interface Release {
  name: string;
  /** The name without its scope. */
  shortName: string;
  version: string;
  description: string;
  /** The range of Node versions that it runs on. */
  node: string;
  identity: PackageIdentity;
}

const EXAMPLES = { name: 'my-server', version: '1.0.0', description: '"What the server does"' };
const NPM_NAME = /^(@[a-z\d][a-z\d._-]*\/)?[a-z\d][a-z\d._-]*$/;
/** The first version that has `node:sqlite` without a flag. */
const NODE_WITH_SQLITE = '>=22.13';

const packageFolder = ({ source }: CompiledProject): string =>
  folderWith('package.json', source.folder) ?? source.folder;

/** The files beside package.json that have such a name. */
export function packageFiles(project: CompiledProject, name: RegExp): Files {
  const folder = packageFolder(project);
  const names = readdirSync(folder).filter((each) => name.test(each) && isFile(join(folder, each)));
  return new Map(names.map((each) => [each, readBytes(join(folder, each))]));
}

export function releaseOf(project: CompiledProject): Release {
  const { packageJson, storeUses } = project;
  const folder = packageFolder(project);
  const file = join(folder, 'package.json');
  const refuse = (problem: string, keys: string[]) => {
    const pairs = Object.entries(EXAMPLES).flatMap(([key, example]) => (keys.includes(key) ? `${key}=${example}` : []));
    const command = `${isFile(file) ? '' : 'npm init -y && '}npm pkg set ${pairs.join(' ')}`;
    return usageError('pack.package-json', `${file} ${problem}.`, `In that folder, run: ${command}`);
  };
  const [name, version, description] = Object.keys(EXAMPLES).map((key) => textIn(packageJson, key));
  if (!name || !version || !description) {
    const missing = Object.keys(EXAMPLES).filter((key) => !textIn(packageJson, key));
    throw refuse(`must give the server's ${missing.join(' and ')}`, missing);
  }
  if (!NPM_NAME.test(name)) throw refuse(`has the name ${quote(name)}, which npm does not allow`, ['name']);
  if (valid(version) !== version.replace(/\+.*/, ''))
    throw refuse(`has the version ${quote(version)}, which is not a semantic version`, ['version']);
  return {
    name,
    shortName: withoutScope(name),
    version,
    description,
    node: durableUsesOf(storeUses).length > 0 ? NODE_WITH_SQLITE : packageFields(project).engines.node,
    identity: identityOfPackage(packageJson),
  };
}

/** A setting as a field of a host's form. */
export interface Field {
  type: 'string' | 'number' | 'boolean';
  description: string | undefined;
  choices: string[] | undefined;
  /** Never that of a secret. */
  preset: string | number | boolean | undefined;
}

export function fieldOf({ schema = {}, isSecret }: PackedSetting): Field {
  const { type, enum: choices, default: preset } = schema;
  const isJson = type === 'array' || type === 'object';
  return {
    type: type === 'boolean' ? type : type === 'number' || type === 'integer' ? 'number' : 'string',
    description:
      [textIn(schema, 'description'), isJson && '(Write it as JSON.)'].filter(Boolean).join(' ') || undefined,
    choices: Array.isArray(choices) && !isSecret ? choices.map(String) : undefined,
    // A host would expand a variable in it.
    preset:
      isSecret || typeof preset === 'object' || String(preset).includes('${') ? undefined : (preset as Field['preset']),
  };
}

/** A parameter whose type has no JSON form cannot be set. */
export const settableOf = ({ settings }: CompiledProject): PackedSetting[] => settings.filter(({ schema }) => schema);
