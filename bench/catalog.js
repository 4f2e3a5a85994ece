// The tools that every side serves: the same names, description, schema and answer.

export const description = 'Echo the text.';

export const inputSchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

export const toolNames = (count) => Array.from({ length: count }, (_, index) => (index ? `echo${index + 1}` : 'echo'));

export const echo = ({ text }) => ({ content: [{ type: 'text', text }] });
