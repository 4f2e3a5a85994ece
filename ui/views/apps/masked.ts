// mcprig masks the secrets that it knows before an App gets anything. This masks what only looks like one.
import { Redactor } from '../../../src/secrets/redactor.ts';

const redactor = new Redactor();

export const maskedText = (text: string): string => redactor.text(text);
export const maskedJson = (value: unknown): unknown => redactor.json(value);
