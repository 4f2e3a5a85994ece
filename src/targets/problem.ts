/** Something wrong in a host's config. Its words never hold a configured value. */
export interface Problem {
  kind: 'syntax' | 'shape' | 'variables';
  /** The host cannot use the file or the entry. Otherwise it only may not do what was meant. */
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

export const doubt = (kind: Problem['kind'], message: string, fix: string): Problem => ({
  kind,
  fatal: false,
  message,
  fix,
});
