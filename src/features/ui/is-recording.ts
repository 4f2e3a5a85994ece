import { ToolkitError } from '../../common/errors.ts';
import { parseWebUrl } from '../../common/network.ts';
import { conversationOf, Recording } from '../recording/file/recording.ts';

/** By its name, since the file may not exist yet, or else by its first line. */
export function isRecording(word: string): boolean {
  if (parseWebUrl(word)) return false;
  if (/\.(jsonl|ndjson)$/i.test(word)) return true;
  try {
    return Recording.read(word, (file) => {
      for (const { bytes } of file.lines()) return bytes[0] === 0x7b && conversationOf(bytes) !== '';
      return false;
    });
  } catch (error) {
    if (error instanceof ToolkitError) return false;
    throw error;
  }
}
