// A folder of skills, served by the official SDK's own extension. It shares no code with ours.
import { McpServer } from '@modelcontextprotocol/server';
import { loadSkills } from '@modelcontextprotocol/server/ext/skills/node';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const skills = await loadSkills(process.argv[2]);
serveStdio(() => new McpServer({ name: 'sdk-skills', version: '1.0.0' }, { extensions: [skills] }));
