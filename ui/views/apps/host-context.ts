// What an App is told of where it is shown.
import type { JsonObject } from '../../../src/common/json.ts';

export const DISPLAY_MODES = ['inline', 'fullscreen', 'pip'] as const;
export type DisplayMode = (typeof DISPLAY_MODES)[number];

export const MAX_HEIGHT = 720;

export interface Surroundings {
  theme: 'light' | 'dark';
  displayMode: DisplayMode;
  isNarrow: boolean;
  width: number;
  /** Of the frame, which is fixed unless the App is inline. */
  height: number;
}

/** Our token for the background, text and border of each of the specification's colour roles. */
const COLOURS = {
  primary: ['surface', 'text', 'line-strong'],
  secondary: ['sunken', 'muted', 'line'],
  tertiary: ['hover', 'muted', 'line'],
  inverse: ['text', 'surface', 'surface'],
  ghost: ['surface', 'muted', 'line'],
  disabled: ['sunken', 'line-strong', 'line'],
  info: ['accent-soft', 'accent', 'accent'],
  danger: ['danger-soft', 'danger', 'danger'],
  success: ['ok-soft', 'ok', 'ok'],
  warning: ['warning-soft', 'warning', 'warning'],
};

function styleVariables(): Record<string, string> {
  const tokens = getComputedStyle(document.documentElement);
  const colours = Object.entries(COLOURS).flatMap(([role, names]) =>
    ['background', 'text', 'border'].map((part, at) => [
      `--color-${part}-${role}`,
      tokens.getPropertyValue(`--${names[at]}`),
    ]),
  );
  return {
    ...Object.fromEntries(colours),
    '--font-sans': 'system-ui, sans-serif',
    '--font-mono': 'ui-monospace, monospace',
  };
}

export const fixedContext = (): JsonObject => ({
  styles: { variables: styleVariables() },
  availableDisplayModes: DISPLAY_MODES,
  locale: navigator.language,
  timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  userAgent: 'mcprig',
});

export const changingContext = ({ theme, displayMode, isNarrow, width, height }: Surroundings): JsonObject => ({
  theme,
  displayMode,
  platform: isNarrow ? 'mobile' : 'web',
  containerDimensions: displayMode === 'inline' ? { width, maxHeight: MAX_HEIGHT } : { width, height },
});
