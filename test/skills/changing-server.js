// A legacy stdio server of one skill, which shares no code with ours. Its argument says what is wrong with it.
import { createInterface } from 'node:readline';
import { SKILL_URI, SKILLS, skillOf, skillResult } from '../conformance/servers/skills.js';

const [fault] = process.argv.slice(2);
const skill = skillOf();
if (fault) skill.files[SKILL_URI] = skill.files[SKILL_URI].replace('hello', 'howdy');

const OTHERS = {
  initialize: {
    protocolVersion: '2025-11-25',
    serverInfo: { name: 'greeter', version: '1' },
    capabilities: { resources: {}, extensions: fault === 'undeclared' ? undefined : { [SKILLS]: {} } },
  },
  'resources/templates/list': { resourceTemplates: [] },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params = {} } = JSON.parse(line);
  const result = OTHERS[method] ?? skillResult({ method, params }, skill);
  const answer = result ? { result } : { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
