// `@prompt NAME PATH` and `@resource NAME PATH` on a class serve a file.

import { dirname, extname, resolve } from 'node:path';
import { decodeFile } from '../../common/files.ts';
import { own } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { isText } from '../../common/text.ts';
import { MIME_TYPES } from '../../protocol/media.ts';
import { isPhotonModule, moduleName } from '../discover.ts';
import { loadError, type ServedFile, type SourceLocation } from '../manifest.ts';
import type { PlacedTag } from './docs.ts';
import type { Sources } from './sources.ts';

export const isFileName = (name: string): boolean => /^\w[\w.-]*$/.test(name);
export const isFileTag = ({ name }: Pick<PlacedTag, 'name'>): boolean => name === 'prompt' || name === 'resource';

/** Reads `NAME PATH`, and the description on the following lines. */
export function parseFileTag(text: string): { name: string; path: string; description: string | undefined } {
  const [, name = '', path = '', description = ''] = /^(\S*)[ \t]*(.*)([\s\S]*)/.exec(text) ?? [];
  return { name, path: path.trim().replace(/^(["'])(.*)\1$/, '$2'), description: description.trim() || undefined };
}

/**
 * A path is relative to the file with the tag. In Photon it may also be in a folder with that module's name, or
 * in `assets` there.
 */
export const pathsOf = ({ file }: SourceLocation, path: string): string[] => [
  resolve(dirname(file), path),
  ...(isPhotonModule(file)
    ? ['', 'assets'].map((folder) => resolve(dirname(file), moduleName(file), folder, path))
    : []),
];

export const findFile = (paths: string[], sources: Sources): string =>
  paths.find((path) => sources.has(path)) ?? paths[0] ?? '';

function fileOf(moduleFile: string, { name: kind, text, place }: PlacedTag): ServedFile {
  const { name, path, description } = parseFileTag(text);
  if (!isFileName(name) || !path)
    throw loadError(
      place,
      `On a class, @${kind} needs a name and a file.`,
      `Write it like @${kind} guide ./guide.md, or put it on a method.`,
    );
  const uri = `photon://${encodeURIComponent(moduleName(moduleFile))}/${kind}s/${name}`;
  const mimeType = own(MIME_TYPES, extname(path).toLowerCase());
  const definition = { name, uri, description, mimeType };
  return { isPrompt: kind === 'prompt', paths: pathsOf(place, path), place, definition };
}

/** Takes a class's tags, and then those of its ancestors, whose files it may replace. */
export function filesOf(moduleFile: string, tags: PlacedTag[], inherited: PlacedTag[]): ServedFile[] {
  const read = (from: PlacedTag[]): ServedFile[] => from.filter(isFileTag).map((tag) => fileOf(moduleFile, tag));
  const files = read(tags);
  for (const file of read(inherited))
    if (!files.some(({ definition }) => definition.uri === file.definition.uri)) files.push(file);
  return files;
}

export function withContent(served: ServedFile, sources: Sources): ServedFile {
  const { paths, place, isPrompt } = served;
  const file = findFile(paths, sources);
  const bytes = sources.bytes(file);
  if (!bytes) throw loadError(place, `The file ${file} cannot be read.`, 'Create it, or correct the path.');
  if (bytes.length > limits.servedFileBytes) {
    const message = `The file ${file} is over the limit of ${formatBytes(limits.servedFileBytes)}.`;
    throw loadError(place, message, 'Read it in a method with @resource.');
  }
  return {
    ...served,
    content: isPrompt || isText(bytes) ? { text: decodeFile(file, bytes) } : { base64: bytes.toString('base64') },
  };
}
