// Changes a recording to say what the live server says now.
import { appendFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import { writeAtomically } from '../../common/files.ts';
import type { JsonObject } from '../../common/json.ts';
import type { TranscriptEvent } from '../../conformance/transcript.ts';
import { META } from '../../protocol/shapes/base.ts';
import type { Tap, TransportName } from '../../transport/link.ts';
import type { Rule } from '../compare/rules.ts';
import { exactJson } from '../integers.ts';
import { Recorder } from '../record/recorder.ts';
import { objectOr, withoutCarriers } from '../script/meaning.ts';
import { isGreeting, type Outcome, type Place, type Step } from '../script/model.ts';
import type { Script } from '../script/script.ts';
import type { Masker } from '../secrets/masker.ts';
import { FILL_PREFIX } from '../secrets/placeholders.ts';
import type { Replay } from './replay.ts';
import type { LiveSession } from './session.ts';

const NEW_LINE = Buffer.from('\n');

const ruleLine = ({ text }: Rule): string => `${exactJson({ ignore: text })}\n`;

/** `accepted` inside the envelope that the recorded result had. */
function inEnvelope(step: Step, recorded: JsonObject, accepted: JsonObject): JsonObject {
  const meta = objectOr(recorded._meta);
  if (step.method === 'server/discover') {
    const { serverInfo, ...rest } = accepted;
    return { ...recorded, ...rest, _meta: { ...meta, [META.serverInfo]: serverInfo } };
  }
  if (isGreeting(step.method)) return { ...recorded, ...accepted };
  const own = objectOr(withoutCarriers(recorded)._meta);
  const carriers = Object.entries(meta).filter(([key]) => !Object.hasOwn(own, key));
  const _meta = carriers.length > 0 ? { ...objectOr(accepted._meta), ...Object.fromEntries(carriers) } : accepted._meta;
  return { ...accepted, resultType: recorded.resultType, _meta };
}

/** Replaces the file in one step, unless a recorder has added to it meanwhile. */
function replace({ file }: Script, write: (path: string) => void): void {
  try {
    if (statSync(file.path).size !== file.size) throw new Error('it has grown since it was read');
    write(realpathSync(file.path));
  } catch (error) {
    if (error instanceof ToolkitError) throw error;
    const fix = 'It is unchanged. Check its permissions, stop whatever records into it, and run again.';
    throw usageError('recording.unwritable', `Cannot update ${file.path}: ${messageOf(error)}`, fix);
  }
}

/** Every line stays byte for byte, but those in `changed`. */
function rewrite(script: Script, changed: ReadonlyMap<number, string>, rules: readonly Rule[]): void {
  const pieces: Buffer[] = [];
  for (const { number, bytes } of script.file.lines()) {
    const line = changed.get(number);
    if (script.file.cuts.has(number)) continue;
    pieces.push(line === undefined ? bytes : Buffer.from(bytes.at(-1) === 0x0d ? `${line}\r` : line), NEW_LINE);
  }
  pieces.push(Buffer.from(rules.map(ruleLine).join('')));
  replace(script, (path) => writeAtomically(path, Buffer.concat(pieces)));
}

export const saveRules = (script: Script, rules: readonly Rule[]): void => rewrite(script, new Map(), rules);

/**
 * A changed answer is changed where it stands, so that the file's own diff shows just that.
 * Any other change reshapes the conversation, and the live one then takes its place.
 */
export class Update {
  readonly #script: Script;
  readonly #masker: Masker;
  readonly #answers: [Place, JsonObject][] = [];
  /** In memory, because only the whole replay shows which of its values are secret. */
  readonly #wire: [link: { transport: TransportName }, event: TranscriptEvent][] = [];
  #isReshaped = false;

  constructor(script: Script, masker: Masker) {
    this.#script = script;
    this.#masker = masker;
  }

  readonly onLink = (transport: TransportName): Tap => {
    const link = { transport };
    const began = performance.now();
    return (event) => event.kind !== 'stderr' && this.#wire.push([link, { ...event, at: performance.now() - began }]);
  };

  readonly onChange = (step: Step, accepted: Outcome, { revisions: [before, now] }: LiveSession): void => {
    const message = step.answer && this.#script.messageAt(step.answer);
    const { result, error } = accepted as JsonObject;
    const isInPlace = before === now && !step.task && !step.method.startsWith('tasks/');
    if (!isInPlace || !step.answer || !(result ? message?.result : error && message?.error)) this.#isReshaped = true;
    else if (result)
      this.#answers.push([step.answer, { result: inEnvelope(step, objectOr(message?.result), objectOr(result)) }]);
    else this.#answers.push([step.answer, { error }]);
  };

  /** Says how it was done. `added` are rules to keep in the file as well. */
  write({ context: { comparer }, failures }: Replay, added: readonly Rule[]): string {
    const { path } = this.#script.file;
    if (failures > 0)
      throw usageError(
        'replay.not-updated',
        `${path} is unchanged: the server left a request unanswered.`,
        'Run without --update to see which.',
      );
    const [lost] = comparer.lostSecrets;
    if (lost !== undefined)
      throw usageError(
        'replay.not-updated',
        `${path} is unchanged: a value that held the secret ${lost} has changed, and the secret cannot be told from the rest.`,
        `Set ${FILL_PREFIX}${lost} to its value, or record again.`,
      );
    if (this.#isReshaped || comparer.findings.some(({ path: [root] }) => root !== 'result' && root !== 'error')) {
      this.#recordAgain([...this.#script.rules, ...added]);
      return 'the live conversation took the place of the recorded one';
    }
    const changed = new Map<number, string>();
    for (const [{ line, index }, member] of this.#answers) {
      const event = changed.has(line) ? JSON.parse(changed.get(line) as string) : this.#script.file.eventAt(line);
      Object.assign(Array.isArray(event.server) ? event.server[index] : event.server, member);
      changed.set(line, exactJson({ ...event, server: this.#masker.message(event.server) }));
    }
    rewrite(this.#script, changed, added);
    return 'the answers were changed in place';
  }

  #recordAgain(rules: readonly Rule[]): void {
    replace(this.#script, (path) => {
      const draft = `${path}.${process.pid}.tmp`;
      try {
        writeFileSync(draft, '', { mode: 0o600, flag: 'wx' });
        const recorder = new Recorder(draft, this.#masker, () => {});
        const watchers = new Map<object, (event: TranscriptEvent) => void>();
        for (const [link, event] of this.#wire) {
          if (!watchers.has(link)) watchers.set(link, recorder.conversation(link.transport));
          watchers.get(link)?.(event);
        }
        recorder.close();
        appendFileSync(draft, rules.map(ruleLine).join(''));
        renameSync(draft, path);
      } finally {
        rmSync(draft, { force: true });
      }
    });
  }
}
