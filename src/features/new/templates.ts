/** Each is a folder under templates/, copied on top of templates/common. */
export const TEMPLATES = {
  basic: 'tools, a resource and a prompt',
  interactive: 'elicitation and a task',
  app: 'a UI that the host shows (MCP Apps)',
  secure: 'OAuth, scopes and per-user data',
} as const;

export type TemplateName = keyof typeof TEMPLATES;
