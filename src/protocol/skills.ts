// The Skills extension. A skill is a folder of resources, and its entry has the digest of each.
import { crypto } from '../common/crypto.ts';
import type { Extension } from './extensions.ts';
import * as s from './shape.ts';
import { text } from './shapes/base.ts';
import { resource } from './shapes/content.ts';

export const SKILL_FILE = 'SKILL.md';
export const DIRECTORY_TYPE = 'inode/directory';

const skillFile = s.object({ uri: s.string, digest: s.string, size: s.naturalNumber });

export const skill = s.object({
  uri: s.string,
  frontmatter: s.object({ name: s.string, description: s.string }),
  resources: s.either(s.array(skillFile), s.literal('dynamic')),
});

export type SkillFile = s.Infer<typeof skillFile>;
export type Skill = s.Infer<typeof skill> & { frontmatter: Record<string, unknown> };

// Specified for the modern era. The official SDKs and Inspector use it in every revision, so we do too.
const lookUp = { from: 'client', capability: 'resources', cacheable: true, repeatable: true } as const;

export const SKILLS = {
  id: 'io.modelcontextprotocol/skills',
  about: { title: 'Skills', stage: 'Final (SEP-2640)', date: '2026-09-13' },
  settings: { directoryRead: true },
  inHandshake: 'server',
  methods: {
    'skills/list': {
      ...lookUp,
      params: s.object({ cursor: text }),
      result: s.object({ skills: s.array(skill), nextCursor: text }),
    },
    'skills/get': { ...lookUp, params: s.object({ uri: s.string }), result: s.object({ skill }) },
    'resources/directory/read': {
      ...lookUp,
      setting: 'directoryRead',
      params: s.object({ uri: s.string, cursor: text }),
      result: s.object({ resources: s.array(resource), nextCursor: text }),
    },
  },
  lists: { skills: { method: 'skills/list', key: 'uri', noun: 'skill', kind: 'resources' } },
} as const satisfies Extension;

/** The URI of a skill's folder, from that of its `SKILL.md`. */
export const rootOf = (uri: string): string => uri.slice(0, Math.max(0, uri.lastIndexOf('/')));

export const digestOf = (bytes: Uint8Array): string => `sha256:${crypto().hash('sha256', bytes)}`;
