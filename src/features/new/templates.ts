/** Each is a folder under templates/, laid over templates/common. */
export const TEMPLATES = {
  basic: 'tools, a resource and a prompt',
  interactive: 'questions and a task',
  app: 'a page in the host (MCP Apps)',
  secure: 'OAuth, scopes and data for each caller',
} as const;

export type TemplateName = keyof typeof TEMPLATES;
