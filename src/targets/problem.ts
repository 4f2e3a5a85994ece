/** A problem in a host's config. Its text never contains a configured value. */
export interface Problem {
  kind: 'syntax' | 'shape' | 'variables';
  /** True if the host cannot use the file or the entry. Otherwise it is a warning. */
  fatal: boolean;
  message: string;
  fix: string;
}

export const fatal = (kind: Problem['kind'], message: string, fix: string): Problem => ({
  kind,
  fatal: true,
  message,
  fix,
});

export const warning = (kind: Problem['kind'], message: string, fix: string): Problem => ({
  kind,
  fatal: false,
  message,
  fix,
});
