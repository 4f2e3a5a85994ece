/** Why a value does not fit a schema or a shape. */
export interface Issue {
  /** Where it is, as `/content/0/text`. */
  path: string;
  problem: string;
}
