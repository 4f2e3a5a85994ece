import { usageError } from '../../../common/errors.ts';
import { dig, isObject, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { parseRule, type Rule } from '../compare/rules.ts';
import type { ConversationHeader, Event } from '../file/format.ts';
import { Recording } from '../file/recording.ts';
import { StepBuilder } from './builder.ts';
import {
  LISTEN,
  type MessagePosition,
  type Outcome,
  type RecordedSession,
  type ScriptEvent,
  type ServerRequest,
  type Step,
  sessionOf,
} from './model.ts';

export type Reply = { result: JsonObject } | { error: JsonObject };

/** A whole recording, checked and read into steps. */
export class Script {
  readonly file: Recording;
  readonly conversations = new Map<string, ConversationHeader>();
  readonly sessions: RecordedSession[] = [];
  readonly events: ScriptEvent[] = [];
  readonly rules: Rule[] = [];
  /** The names of the tools that the recorded server listed. */
  readonly tools = new Set<unknown>();

  /** `onEvent` sees every event once, for whoever needs more of them than the steps. */
  constructor(path: string, onEvent?: (event: Event, line: number, opening: ConversationHeader) => void) {
    this.file = new Recording(path);
    const builders = new Map<string, StepBuilder>();
    const push = (scriptEvent: ScriptEvent): void => {
      const session = sessionOf(scriptEvent);
      if (session) session.last = this.events.length;
      this.events.push(scriptEvent);
    };
    for (const [entry, line] of this.file.entries()) {
      if ('recording' in entry) {
        this.conversations.set(entry.conversation, entry);
        builders.set(entry.conversation, new StepBuilder(entry.conversation, push, this.sessions));
      } else if ('ignore' in entry) {
        const rule = parseRule(entry.ignore);
        if (!rule) throw this.file.damage(line, '"ignore" has no path');
        this.rules.push(rule);
      } else {
        builders.get(entry.in)?.add(entry, line);
        for (const { name } of objectsIn(dig(entry.server, 'result', 'tools'))) this.tools.add(name);
        onEvent?.(entry, line, this.conversations.get(entry.in) as ConversationHeader);
      }
    }
    if (this.conversations.size === 0)
      throw usageError('recording.empty', `${path} holds no conversation.`, 'Record one with mcprig record.');
  }

  *steps(): Generator<Step> {
    for (const scriptEvent of this.events) if (scriptEvent.kind === 'start') yield scriptEvent.step;
  }

  frameAt({ line, index }: MessagePosition): unknown {
    const { client, server } = this.file.eventAt(line);
    const frame = client ?? server;
    return Array.isArray(frame) ? frame[index] : frame;
  }

  messageAt(position: MessagePosition): JsonObject {
    return objectOr(this.frameAt(position));
  }

  paramsAt(position: MessagePosition): JsonObject {
    return objectOr(this.messageAt(position).params);
  }

  /** Undefined if the recording does not show how the step ended. */
  outcomeOf({ method, answer, task }: Step): Outcome | undefined {
    if (task && (task.status === 'cancelled' || !answer)) return { task: { status: task.status } };
    if (!answer) return undefined;
    const message = this.messageAt(answer);
    if (isObject(message.error)) return { error: message.error };
    const body = objectOr(message.result ?? message.params);
    return task && method !== LISTEN && body.taskId === task.id && 'status' in body
      ? endOfTask(body)
      : { result: body };
  }

  paramsOf({ position, key }: ServerRequest): JsonObject {
    const { result, params } = this.messageAt(position);
    return objectOr(key === undefined ? params : dig(result ?? params, 'inputRequests', key, 'params'));
  }

  answerTo({ answer, key }: ServerRequest): Reply | undefined {
    if (!answer) return undefined;
    const { result, error, params } = this.messageAt(answer);
    if (key !== undefined) return { result: objectOr(dig(params, 'inputResponses', key)) };
    return isObject(error) ? { error } : { result: objectOr(result) };
  }
}

/** The outcome that the last state of a task holds. */
function endOfTask({ status, result, error }: JsonObject): Outcome {
  if (isObject(result)) return { result };
  return isObject(error) ? { error } : { task: { status: textOf(status) } };
}
