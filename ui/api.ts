// Calls the methods of src/features/ui/parts.ts. Large integers keep their digits in both directions.
import { useLayoutEffect, useState } from 'preact/hooks';
import { exactJson, tryParseExact } from '../src/common/json.ts';
import type { ShownError } from '../src/features/ui/part.ts';
import type { MethodName, ParamsOf, ResultOf } from '../src/features/ui/parts.ts';

export type { ResultOf, ShownError };

const NO_ANSWER = { code: 'ui.stopped', message: 'mcprig did not answer.', fix: 'Check that it is still running.' };

class ApiError extends Error {
  readonly shown: ShownError;

  constructor(shown: ShownError) {
    super(shown.message);
    this.shown = shown;
  }
}

export const shownErrorOf = (thrown: unknown): ShownError =>
  thrown instanceof ApiError
    ? thrown.shown
    : { code: 'page', message: thrown instanceof Error ? thrown.message : String(thrown), fix: '' };

export async function api<Name extends MethodName>(
  name: Name,
  params: ParamsOf<Name>,
  signal?: AbortSignal,
): Promise<ResultOf<Name>> {
  const text = await fetch(`api/${name}`, { method: 'POST', body: exactJson(params), signal })
    .then((response) => response.text())
    .catch(() => '');
  const reply = tryParseExact(text) as { result: ResultOf<Name>; error?: ShownError } | undefined;
  if (!reply || reply.error) throw new ApiError(reply?.error ?? NO_ANSWER);
  return reply.result;
}

export interface Query<Result> {
  /** Undefined until the first answer for these parameters. It stays while a new version is fetched. */
  data?: Result | undefined;
  error?: ShownError | undefined;
}

/** Fetches again when the parameters or `version` change. With no parameters it fetches nothing. */
export function useQuery<Name extends MethodName>(
  name: Name,
  params: ParamsOf<Name> | undefined,
  version?: unknown,
): Query<ResultOf<Name>> {
  const key = params && name + exactJson(params);
  const [answer, setAnswer] = useState<Query<ResultOf<Name>> & { key?: string }>({});
  // One request at a time, so that a version that keeps changing cannot keep its answers from being shown.
  const [refresh, setRefresh] = useState<{ to(version: unknown): void }>();
  useLayoutEffect(() => {
    if (!params) return;
    const stop = new AbortController();
    let wanted = version;
    let isBusy = false;
    async function load(given: ParamsOf<Name>): Promise<void> {
      const loading = wanted;
      isBusy = true;
      const outcome = await api(name, given, stop.signal).then(
        (data) => ({ data }),
        (thrown) => ({ error: shownErrorOf(thrown) }),
      );
      isBusy = false;
      if (stop.signal.aborted) return;
      // What is on screen stays there when mcprig stops.
      if (!('error' in outcome) || outcome.error !== NO_ANSWER) setAnswer({ ...outcome, key });
      if (wanted !== loading) await load(given);
    }
    setRefresh({
      to(latest) {
        if (latest === wanted || stop.signal.aborted) return;
        wanted = latest;
        if (!isBusy) void load(params);
      },
    });
    void load(params);
    return () => stop.abort();
  }, [key]);
  useLayoutEffect(() => refresh?.to(version), [refresh, version]);
  return answer.key === key ? answer : {};
}
