import { createContext } from 'preact';
import type { JsonObject } from '../../src/common/json.ts';
import type { Issue } from '../../src/schema/issue.ts';
import type { Model } from './model.ts';

export interface FormSettings {
  root: JsonObject;
  issues: Issue[];
  /** Set once the user has tried to send, so that a new form is not full of errors. */
  showsMissing: boolean;
  /** Labels fields by their titles, for a form that the server wrote for people. */
  usesTitles: boolean;
  /** The server's suggestions for a top-level field. */
  complete?: ((name: string, signal: AbortSignal) => Promise<string[]>) | undefined;
}

export const FormContext = createContext<FormSettings>({
  root: {},
  issues: [],
  showsMissing: false,
  usesTitles: false,
});

export interface EditorProps {
  model: Model;
  /** Undefined is left out of what is sent. */
  value: unknown;
  onChange(value: unknown): void;
  /** A JSON pointer, as in an issue. */
  path: string;
  name: string;
  /** For the element that the field's label names. */
  control: {
    id: string;
    'aria-describedby': string;
    'aria-invalid': boolean;
    'aria-required': boolean;
    'aria-label'?: string;
  };
}
