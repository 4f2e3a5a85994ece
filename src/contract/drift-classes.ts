export const DRIFT_CLASSES = ['breaking', 'trust', 'compatible'] as const;

export type DriftClass = (typeof DRIFT_CLASSES)[number];
