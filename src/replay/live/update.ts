// Changes a recording to say what the live server says now.
import { existsSync, realpathSync, rmSync } from 'node:fs';
import { messageOf, type ToolkitError, usageError } from '../../common/errors.ts';
import { writeAtomically } from '../../common/files.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { plural } from '../../common/text.ts';
import { META } from '../../protocol/shapes/base.ts';
import type { Rule } from '../compare/rules.ts';
import type { Event } from '../file/format.ts';
import type { Recording } from '../file/recording.ts';
import { inPlaceOf, NEW_LINE, rewrite } from '../file/rewrite.ts';
import { exactJson } from '../integers.ts';
import { masked } from '../record/lines.ts';
import { withoutCarriers } from '../script/meaning.ts';
import { isGreeting, type Outcome, type Place, type Step } from '../script/model.ts';
import type { Script } from '../script/script.ts';
import type { Masker } from '../secrets/masker.ts';
import { FILL_PREFIX } from '../secrets/placeholders.ts';
import type { Replay } from './replay.ts';
import { Retake } from './retake.ts';
import type { LiveSession } from './session.ts';

type Lines = (string | Buffer)[];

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

const notUpdated = ({ path }: Recording, error: unknown): ToolkitError =>
  usageError(
    'recording.unwritable',
    `Cannot update ${path}: ${messageOf(error)}`,
    'It is unchanged. Check its folder and the free space, stop whatever records into it, and run again.',
  );

/** Replaces the file in one step. Every other line stays byte for byte. */
function edit(file: Recording, linesFor: (number: number, bytes: Buffer) => Lines, rules: readonly Rule[]): void {
  try {
    rewrite(realpathSync(file.path), function* (now) {
      if (now.size !== file.size || now.inode !== file.inode) throw new Error('it has changed since it was read');
      let last: Buffer = Buffer.alloc(0);
      for (const { number, bytes } of now.lines()) {
        if (file.cuts.has(number)) continue;
        for (const line of linesFor(number, bytes)) yield typeof line === 'string' ? inPlaceOf(bytes, line) : line;
        last = bytes;
      }
      for (const { text } of rules) yield inPlaceOf(last, exactJson({ ignore: text }));
    });
  } catch (error) {
    throw notUpdated(file, error);
  }
}

/** A replay does not repeat all that a conversation holds, so these lines go to a new file, whose path it gives. */
function keepOld(file: Recording, numbers: ReadonlySet<number>): string {
  let path = `${file.path}.old`;
  for (let count = 2; existsSync(path); count++) path = `${file.path}.${count}.old`;
  const lines = [...file.lines()].flatMap(({ number, bytes }) => (numbers.has(number) ? [bytes, NEW_LINE] : []));
  try {
    writeAtomically(path, Buffer.concat(lines));
  } catch (error) {
    throw notUpdated(file, error);
  }
  return path;
}

export const saveRules = ({ file }: Script, rules: readonly Rule[]): void =>
  edit(file, (_number, bytes) => [bytes], rules);

/**
 * A changed answer is changed where it stands, so that the file's own diff shows just that.
 * Any other change reshapes its conversation, and the live one then takes the place of that one.
 */
export class Update {
  readonly retake: Retake;
  readonly #script: Script;
  readonly #masker: Masker;
  readonly #answers: [Place, JsonObject][] = [];
  readonly #reshaped = new Set<string>();

  constructor(script: Script, masker: Masker) {
    this.#script = script;
    this.#masker = masker;
    this.retake = new Retake(script, masker);
  }

  readonly onChange = (step: Step, accepted: Outcome, { revisions: [before, now] }: LiveSession): void => {
    const message = step.answer && this.#script.messageAt(step.answer);
    const { result, error } = accepted as JsonObject;
    const isInPlace = before === now && !step.task && !step.method.startsWith('tasks/');
    if (!isInPlace || !step.answer || !message) this.#reshaped.add(step.session.conversation);
    else if (result && message.result)
      this.#answers.push([step.answer, { result: inEnvelope(step, objectOr(message.result), objectOr(result)) }]);
    else if (error) this.#answers.push([step.answer, { result: undefined, error }]);
    else this.#reshaped.add(step.session.conversation);
  };

  /** Says how it was done. `added` are rules to keep in the file as well. */
  write(replay: Replay, added: readonly Rule[]): string {
    const { file, sessions } = this.#script;
    const { comparer, bindings } = replay.context;
    this.#checkCanAccept(replay);
    const reshaped = this.#reshaped;
    for (const { path, line } of comparer.findings)
      if (path[0] !== 'result' && path[0] !== 'error') reshaped.add(file.eventAt(line).in);
    // One conversation may use an id that another was given, and the two must go on agreeing.
    if (reshaped.size > 0 && bindings.hasPlainIds)
      for (const { conversation, revision } of sessions) if (revision) reshaped.add(conversation);

    const answers = this.#changedAnswers();
    const live = this.retake.linesFor(reshaped, bindings);
    const replaced = this.retake.numbersOf(reshaped);
    const linesFor = (number: number, bytes: Buffer): Lines => [
      ...(replaced.has(number) ? [] : [answers.get(number) ?? bytes]),
      ...(live.get(number) ?? []),
    ];
    const old = reshaped.size > 0 && keepOld(file, replaced);
    try {
      edit(file, linesFor, added);
    } catch (error) {
      if (old) rmSync(old);
      throw error;
    }
    return old
      ? `${plural(reshaped.size, 'conversation')} recorded afresh, with the old lines kept in ${old}`
      : 'the answers were changed in place';
  }

  #checkCanAccept({ context: { comparer, missing }, failures }: Replay): void {
    const refusal = (why: string, fix: string): ToolkitError =>
      usageError('replay.not-updated', `${this.#script.file.path} is unchanged: ${why}.`, fix);
    const allow = missing.size > 0 ? ' To accept that a tool is gone, add --allow-calls NAME.' : '';
    if (failures > 0) throw refusal('a request got no answer', `Run without --update to see which.${allow}`);
    const [lost] = comparer.lostSecrets;
    if (lost !== undefined)
      throw refusal(
        `a value that held the secret ${lost} has changed, and the secret cannot be told from the rest`,
        `Set ${FILL_PREFIX}${lost} to its value, or record again.`,
      );
  }

  /** By the numbers of their lines. */
  #changedAnswers(): Map<number, string> {
    const events = new Map<number, Event>();
    for (const [{ line, index }, member] of this.#answers) {
      const event = events.get(line) ?? this.#script.file.eventAt(line);
      Object.assign(Array.isArray(event.server) ? event.server[index] : event.server, member);
      events.set(line, event);
    }
    return new Map([...events].map(([line, event]) => [line, exactJson(masked(event, this.#masker))]));
  }
}
