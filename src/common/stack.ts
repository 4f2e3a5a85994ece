// Stack traces for logs and errors. Node's own source-map support is for the whole process, which may not be ours.
import { SourceMap, type SourceMapPayload } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { tryReadFile } from './files.ts';
import { installedFile } from './installation.ts';

/** By the URL of the generated file. */
const sourceMaps = new Map<string, SourceMap>();

export function inlineSourceMapOf(code: string): SourceMapPayload | undefined {
  const base64 = /;base64,([\w+/=]+)\s*$/.exec(code)?.[1];
  return base64 ? JSON.parse(Buffer.from(base64, 'base64').toString()) : undefined;
}

/** Reads a file's inline source map now, because the file may be deleted while its code still runs. */
export function registerSourceMap(path: string): void {
  const payload = inlineSourceMapOf(String(tryReadFile(path)));
  if (!payload) return;
  const sources = payload.sources.map((source) => new URL(source, payload.sourceRoot).href);
  sourceMaps.set(pathToFileURL(path).href, new SourceMap({ ...payload, sources }));
}

/** Replaces each position in a registered file with its original file, line and column. */
export const applySourceMaps = (text: string): string =>
  text.replace(/(file:\/\/\S+?\.mjs)(?:\?\d+)?:(\d+):(\d+)/g, (position, url, line, column) => {
    const origin = sourceMaps.get(url)?.findOrigin(Number(line), Number(column));
    return origin && 'fileName' in origin && origin.fileName.startsWith('file:')
      ? `${fileURLToPath(origin.fileName)}:${origin.lineNumber}:${origin.columnNumber}`
      : position;
  });

/** Whether a stack frame is in Node or in mcprig. The library's frames have URLs, or with source maps paths in src/. */
export const isInternalFrame = (frame: string): boolean =>
  frame.includes('node:') ||
  ['dist/', 'src/'].map(installedFile).some((path) => frame.includes(path) || frame.includes(pathToFileURL(path).href));
