import { createHash } from 'node:crypto';

export const skillText = (name, more = '') => `---\nname: ${name}\ndescription: Does ${name}.\n${more}---\nDo it.\n`;

export const sha256 = (content) => `sha256:${createHash('sha256').update(content).digest('hex')}`;

/** As Notepad may save it. */
export const WINDOWS_SKILL = `\ufeff${skillText('notes', 'metadata:\n  by: Zoë\n').replaceAll('\n', '\r\n')}`;

export const PNG = Buffer.from('89504e470d0a1a0a00ff', 'hex');

export const SKILLS = {
  'skills/notes/SKILL.md': WINDOWS_SKILL,
  'skills/notes/assets/logo@2x.png': PNG,
  'skills/notes/c++ tips.md': 'Use spaces.',
  'skills/billing/refunds/SKILL.md': skillText('refunds'),
};
