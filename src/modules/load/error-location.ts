// Finds the source line to report for an error that happens while the code runs.
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../common/errors.ts';
import { tryReadFile } from '../../common/files.ts';
import { isObject } from '../../common/json.ts';
import { applySourceMaps } from '../../common/stack.ts';
import type { Inputs, SourceLocation } from '../manifest.ts';

export function placeOfText(file: string, ...texts: string[]): SourceLocation {
  const lines = String(tryReadFile(file)).split('\n');
  return { file, line: Math.max(1, 1 + lines.findIndex((line) => texts.some((text) => line.includes(text)))) };
}

/** A plain definition has no source position, so this finds the line with its name. */
export const placeOfName = (file: string, definition: unknown): SourceLocation =>
  placeOfText(file, ...[`'`, '"', '`'].map((mark) => `${mark}${isObject(definition) ? definition.name : ''}${mark}`));

function framesOf(error: unknown): SourceLocation[] {
  const stack = error instanceof Error ? applySourceMaps(error.stack ?? '') : '';
  return Array.from(stack.matchAll(/^\s+at (?:async )?(?:.*? \()?(.+):(\d+):\d+\)?$/gm), ([, location = '', line]) => ({
    file: location.startsWith('file:') ? fileURLToPath(location) : location,
    line: Number(line),
  }));
}

function placeOfImport(
  files: string[],
  matches: (names: string[], from: string) => boolean,
): SourceLocation | undefined {
  for (const file of files) {
    const text = String(tryReadFile(file));
    for (const { 1: names = '', 2: from = '', index } of text.matchAll(/\bimport\b([^'"]*)['"](.*?)['"]/g))
      if (matches(names.split(/[^\w$]+/), from)) return { file, line: text.slice(0, index).split('\n').length };
  }
  return undefined;
}

/** The innermost frame in the project's own code, or else its import of the export or the package that failed. */
export function placeOfError(error: unknown, inputs: Inputs): SourceLocation | undefined {
  const frames = framesOf(error);
  const files = Object.keys(inputs).filter((path) => inputs[path]);
  const absent = /does not provide an export named '(.*)'/.exec(messageOf(error))?.[1];
  const isInStack = (from: string): boolean => {
    const name = from.split('/', from.startsWith('@') ? 2 : 1).join('/');
    return frames.some(({ file }) => file.replaceAll('\\', '/').includes(`/node_modules/${name}/`));
  };
  return (
    frames.find(({ file }) => file in inputs) ??
    placeOfImport(files, (names, from) => (absent ? names.includes(absent) && !from.startsWith('.') : isInStack(from)))
  );
}

/** An unindented `await` is top-level. If there are several, we cannot tell which one is waiting. */
export function placeOfTopLevelAwait(inputs: Inputs): SourceLocation | undefined {
  const places = Object.keys(inputs)
    .filter((file) => /\.m?[jt]sx?$/.test(file))
    .flatMap((file) =>
      String(tryReadFile(file))
        .split('\n')
        .flatMap((text, index) => (/^(?![\s/])[^{]*\bawait\b/.test(text) ? { file, line: index + 1 } : [])),
    );
  return places.length === 1 ? places[0] : undefined;
}
