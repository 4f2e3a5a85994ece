// Unpacks a bundle's zip archive, within limits and only into the given folder.
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type Zip from 'adm-zip';
import { messageOf, ToolkitError } from '../../common/errors.ts';
import { readBytes } from '../../common/files.ts';
import { requireNow } from '../../common/installation.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { quote, withCommas } from '../../common/text.ts';

export interface ArchivedFile {
  /** From the bundle's root, with forward slashes. */
  path: string;
  hadBackslash: boolean;
  isExecutable: boolean;
  /** No link is ever created. As with `mcpb unpack`, it becomes a file that holds the path of its target. */
  isLink: boolean;
}

export interface Archive {
  files: ArchivedFile[];
  /** `mcpb sign` 2.1 appends a signature without declaring it as the archive's comment. */
  hasUndeclaredSignature: boolean;
}

export const BAD_ARCHIVE = 'bundle.archive';

const REPACK = 'Download it again, or ask its author to pack it again with mcpb pack.';
const SIGNATURE_END = 'MCPB_SIG_END';
const FILE_TYPE = 0o170000;
const SYMBOLIC_LINK = 0o120000;
/** Small files can compress far better than the limit, and do no harm. */
const RATIO_APPLIES_FROM = 16 * 1024 * 1024;

/** An absolute path, a drive, or `..`, which Windows also reads with dots or spaces after it. */
const LEAVES_FOLDER = /^\/|^[a-z]:|(^|\/)\.\.[. ]*(\/|$)/i;

const refuse = (file: string, problem: string, fix = REPACK): ToolkitError =>
  new ToolkitError({ code: BAD_ARCHIVE, blame: 'peer', message: `${file} ${problem}`, fix });

const overLimit = (file: string, what: string): ToolkitError =>
  refuse(file, `is over the limit of ${what}.`, 'If you trust it, unpack it yourself and give its command after --.');

/** The library inflates no entry past its declared size, so the declared sizes can be trusted. */
function checkedEntries(file: string, zip: Zip, packedBytes: number): Zip.IZipEntry[] {
  if (zip.getEntryCount() > limits.bundleFiles) throw overLimit(file, `${withCommas(limits.bundleFiles)} files`);
  const entries = zip.getEntries();
  const bytes = entries.reduce((sum, { header }) => sum + Math.max(header.size, header.compressedSize), 0);
  if (bytes > limits.bundleBytes) throw overLimit(file, `${formatBytes(limits.bundleBytes)} when unpacked`);
  if (bytes > RATIO_APPLIES_FROM && bytes > packedBytes * limits.bundleRatio)
    throw overLimit(file, `${limits.bundleRatio} times its own size when unpacked`);
  const outside = entries.find((entry) => LEAVES_FOLDER.test(pathOf(entry)));
  if (outside)
    throw refuse(file, `has an entry outside its folder: ${quote(outside.entryName)}.`, 'Do not install it.');
  return entries;
}

const pathOf = ({ entryName }: Zip.IZipEntry): string => entryName.replaceAll('\\', '/');

function extract(entry: Zip.IZipEntry, folder: string): ArchivedFile | [] {
  const path = pathOf(entry).replace(/^(\.\/)+/, '');
  const destination = join(folder, path);
  const isFolder = path === '' || path.endsWith('/');
  mkdirSync(isFolder ? destination : dirname(destination), { recursive: true });
  if (isFolder) return [];
  const mode = entry.header.attr >>> 16;
  const isLink = (mode & FILE_TYPE) === SYMBOLIC_LINK;
  const isExecutable = !isLink && (mode & 0o111) !== 0;
  writeFileSync(destination, entry.getData(), { mode: isExecutable ? 0o700 : 0o600 });
  return { path, hadBackslash: entry.entryName.includes('\\'), isExecutable, isLink };
}

/** `folder` must be empty. Every name and size is checked before anything is written. */
export function unpackArchive(file: string, folder: string): Archive {
  if (statSync(file).size > limits.bundleBytes) throw overLimit(file, formatBytes(limits.bundleBytes));
  const bytes = readBytes(file);
  try {
    const zip = new (requireNow<typeof Zip>('#zip'))(bytes, { noSort: true });
    const files = checkedEntries(file, zip, bytes.length).flatMap((entry) => extract(entry, folder));
    const isSigned = bytes.subarray(-SIGNATURE_END.length).toString() === SIGNATURE_END;
    return { files, hasUndeclaredSignature: isSigned && !zip.getZipComment().endsWith(SIGNATURE_END) };
  } catch (error) {
    if (error instanceof ToolkitError) throw error;
    throw refuse(file, `cannot be unpacked: ${messageOf(error).replace(/^ADM-ZIP: /, '')}`);
  }
}
