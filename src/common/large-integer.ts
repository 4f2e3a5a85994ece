/** Interned by text, so that `===`, `Set` and `Map` treat equal integers as equal. */
const instances = new Map<string, WeakRef<LargeInteger>>();
const collected = new FinalizationRegistry<string>((text) => {
  if (!instances.get(text)?.deref()) instances.delete(text);
});

let timesQuoted = 0;

/**
 * An integer in JSON that a `number` cannot hold exactly, such as a 64-bit id. `String(id)` gives its digits and
 * `BigInt(id)` its value. mcprig sends and prints it as a JSON number.
 */
export class LargeInteger {
  readonly text: string;

  private constructor(text: string) {
    this.text = text;
    Object.freeze(this);
  }

  /** `text` is a JSON number. */
  static of(text: string): LargeInteger {
    let integer = instances.get(text)?.deref();
    if (!integer) {
      integer = new LargeInteger(text);
      instances.set(text, new WeakRef(integer));
      collected.register(integer, text);
    }
    return integer;
  }

  /** Infinity for a text such as 1e999, whose digits could fill the memory. */
  valueOf(): bigint | number {
    return /^-?\d+$/.test(this.text) ? BigInt(this.text) : Number(this.text);
  }

  toString(): string {
    return this.text;
  }

  /** `JSON.stringify` gets the digits as a string, since it has no way to write them as a number on Node 20. */
  toJSON(): string {
    timesQuoted++;
    return this.text;
  }
}

/** If this grows during a `JSON.stringify`, the value held a `LargeInteger`. That is cheaper than searching it. */
export const quotedLargeIntegers = (): number => timesQuoted;

const isLargeInteger = (value: unknown): value is LargeInteger => value instanceof LargeInteger;

/** A JSON number, in either form. */
export const isNumeric = (value: unknown): value is number | LargeInteger =>
  typeof value === 'number' || isLargeInteger(value);

/** The text of a JSON number, or `undefined` for any other value. */
export const numberText = (value: unknown): string | undefined => (isNumeric(value) ? String(value) : undefined);

/** The digits of a JSON number that is an integer with every digit written out: 12, 12.0 or 1.2e1, but not 1e21. */
function integerDigits(text: string): string | undefined {
  const [, sign, whole = '', fraction = '', exponent = 0] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
  const [digits, point] = [whole + fraction, whole.length + Number(exponent)];
  if (point < 1 || point > digits.length || /[1-9]/.test(digits.slice(point))) return undefined;
  return sign + digits.slice(0, point).replace(/^0+/, '');
}

/** The value of a JSON number. It is a `number` unless that would print as another integer, or is infinite. */
export function numberFrom(text: string): number | LargeInteger {
  const number = Number(text);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number;
  const digits = integerDigits(text);
  if (digits === undefined) return Number.isFinite(number) ? number : LargeInteger.of(text);
  // A float that was printed in full, as by %f, is the same number although its digits are not the shortest.
  const isFloat = digits !== text && Number.isFinite(number) && BigInt(number) === BigInt(digits);
  return isFloat || String(number) === digits ? number : LargeInteger.of(digits);
}

/** A JSON number for comparing. A large `number` stands for the digits that it prints, which `BigInt` would not give. */
export function exactValue(value: number | LargeInteger): number | bigint {
  if (isLargeInteger(value)) return value.valueOf();
  if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
  const [digits = '', exponent] = value.toExponential().replace('.', '').split('e');
  return BigInt(digits) * 10n ** BigInt(Number(exponent) + 1 - digits.replace('-', '').length);
}

/** Undefined unless both are integers. */
export function isWholeMultiple(value: number | bigint, step: number | bigint): boolean | undefined {
  const areWhole = [value, step].every((each) => typeof each === 'bigint' || Number.isInteger(each));
  return areWhole && step !== 0 ? BigInt(value) % BigInt(step) === 0n : undefined;
}

/** For code that can only take a `number`. It is never infinite. */
export const nearestNumber = ({ text }: LargeInteger): number =>
  Math.max(-Number.MAX_VALUE, Math.min(Number(text), Number.MAX_VALUE));

const significantDigits = (text: string): string => text.slice(0, text.search(/[1-9]0*$/) + 1);

/** The `number` that prints as the same value, such as 1e+21 for a 1 and 21 zeros, if there is one. */
export function asNumberIfSame(integer: LargeInteger): number | LargeInteger {
  const number = Number(integer.text);
  return number.toExponential().replace(/\.|e.*/g, '') === significantDigits(integer.text) ? number : integer;
}

export const hasLargeInteger = (value: unknown): boolean => findLargeInteger(value) !== undefined;

/** The path of the first `LargeInteger` in a JSON value, such as `/ids/0`. */
export function findLargeInteger(value: unknown): string | undefined {
  // Most processes never see a `LargeInteger`, and so skip the search.
  if (instances.size === 0 || typeof value !== 'object' || value === null) return undefined;
  if (isLargeInteger(value)) return '';
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const found = findLargeInteger((value as Record<string, unknown>)[key]);
    if (found !== undefined) return `/${key}${found}`;
  }
  return undefined;
}

/** A JSON value with `change` applied to each `LargeInteger`. It is a copy, unless it holds none. */
export function mapLargeIntegers<T>(value: T, change: (integer: LargeInteger) => unknown): T {
  const copy = (part: unknown): unknown => {
    if (typeof part !== 'object' || part === null) return part;
    if (isLargeInteger(part)) return change(part);
    if (Array.isArray(part)) return part.map(copy);
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, copy(item)]));
  };
  return hasLargeInteger(value) ? (copy(value) as T) : value;
}
