// Recognises a server's SDK from the frames of a run, and attributes that SDK's known deviations to it. It sends
// nothing, and it changes how a finding weighs, never whether it is reported.
import { type CheckResult, isFinding } from '../report/report.ts';
import type { TranscriptEvent } from '../transcript.ts';
import { GO } from './go.ts';
import { FASTMCP, PYTHON } from './python.ts';
import { RUST } from './rust.ts';
import type { Deviation, Observed, Sdk } from './sdk.ts';
import { TYPESCRIPT, TYPESCRIPT_1, TYPESCRIPT_2 } from './typescript.ts';

/**
 * The first that is recognised wins. A server on version 2 may forward the tools of one on version 1, so version 2 goes
 * first.
 */
export const SDKS: readonly Sdk[] = [TYPESCRIPT_2, TYPESCRIPT_1, TYPESCRIPT, FASTMCP, PYTHON, GO, RUST];

const SIGNS = SDKS.flatMap(({ signs }) => signs);

export const deviationsOf = ({ deviations, base }: Sdk): Deviation[] => [...deviations, ...(base?.deviations ?? [])];

function observedIn({ evidence = [] }: CheckResult, signs: ReadonlySet<RegExp>): Observed {
  const response = evidence.find(({ label }) => label.startsWith('received'));
  return {
    sent: evidence.find(({ label }) => label === 'sent')?.text,
    received: response?.text,
    httpStatus: Number(response?.label.match(/\d+$/)) || undefined,
    others: evidence.filter(({ label }) => !/^(sent$|headers$|received)/.test(label)).map(({ text }) => text),
    signs,
  };
}

export class SdkDetector {
  readonly #signs = new Set<RegExp>();

  readonly add = (event: TranscriptEvent): void => {
    if (event.kind !== 'received') return;
    for (const sign of SIGNS) if (!this.#signs.has(sign) && sign.test(event.frame)) this.#signs.add(sign);
  };

  get sdk(): Sdk | undefined {
    const isSeen = (sdk: Sdk): boolean => this.#hasSignOf(sdk) && (!sdk.base || isSeen(sdk.base));
    return SDKS.find(isSeen);
  }

  readonly #hasSignOf = ({ signs }: Sdk): boolean => signs.some((sign) => this.#signs.has(sign));

  readonly attribute = (result: CheckResult): CheckResult => {
    const sdk = this.sdk ?? SDKS.find(this.#hasSignOf);
    if (!sdk || !isFinding(result)) return result;
    const known = this.sdk ? deviationsOf(sdk) : sdk.deviations.filter(({ isOwnWording }) => isOwnWording);
    const observed = observedIn(result, this.#signs);
    const deviation = known.find(({ id, matches }) => id === result.id && matches(observed));
    if (!deviation) return result;
    const attributed = { ...result, cause: 'sdk', sdk: sdk.name } as const;
    return 'fix' in deviation
      ? { ...attributed, fix: deviation.fix }
      : { ...attributed, status: 'warn', fix: `Nothing to change in the server. ${deviation.harmless}` };
  };
}
