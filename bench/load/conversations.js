// Work that takes more than one request. A conversation is given `send(request)`, and resolves when it has had its right answer.
import { textOf } from './requests.js';

const text = 'Hello, world';
const TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

export const callTool = (name, accepts = (result) => textOf(result) !== undefined) => ({
  method: 'tools/call',
  params: { name, arguments: {} },
  accepts,
});

export const answerQuestion = (name) => async (send) => {
  const call = { method: 'tools/call', params: { name, arguments: { text } }, capabilities: { elicitation: {} } };
  const { requestState } = await send({
    ...call,
    accepts: (result) => result.inputRequests?.confirm && result.requestState,
  });
  const inputResponses = { confirm: { action: 'accept', content: { confirm: true } } };
  await send({
    ...call,
    params: { ...call.params, requestState, inputResponses },
    accepts: (result) => textOf(result) === text,
  });
};

export async function followTask(send) {
  const params = { name: 'work', arguments: { text } };
  const { taskId } = await send({
    method: 'tools/call',
    params,
    capabilities: TASKS,
    accepts: (result) => result.resultType === 'task',
  });
  const accepts = ({ status, result }) => status === 'working' || textOf(result ?? {}) === text;
  const get = { method: 'tasks/get', params: { taskId }, capabilities: TASKS, accepts };
  while ((await send(get)).status === 'working');
}

export const listen = {
  method: 'subscriptions/listen',
  params: { notifications: { resourceSubscriptions: ['bench://watched'] } },
};

export const publishEvent = (send) => send(callTool('touch', (result) => textOf(result) === 'Touched'));

export const streamEvents = { method: 'events/stream', params: { name: 'touched', arguments: { room: 'bench' } } };
