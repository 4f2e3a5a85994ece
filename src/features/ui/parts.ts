// Every part of the page's server. The page's types follow from this table.
import { appsPart } from './apps/part.ts';
import { connectionPart } from './connection.ts';
import { diagnosisPart } from './diagnose/diagnosis.ts';
import type { Method, Part, UiContext } from './part.ts';
import { callsPart } from './use/calls.ts';
import { catalogPart } from './use/catalog.ts';
import { inputsPart } from './use/inputs.ts';
import { logPart } from './use/log.ts';
import { wirePart } from './watch/wire.ts';

export const partsFor = (context: UiContext) =>
  ({
    connection: connectionPart(context),
    catalog: catalogPart(context),
    calls: callsPart(context),
    inputs: inputsPart(context),
    log: logPart(context),
    wire: wirePart(context),
    diagnosis: diagnosisPart(context),
    apps: appsPart(context),
  }) satisfies Record<string, Part>;

type Parts = ReturnType<typeof partsFor>;

export type State = { [P in keyof Parts]: Parts[P] extends { state(): infer S } ? S : undefined };

/** Such as `calls.start`. */
export type MethodName = { [P in keyof Parts]: `${P}.${keyof Parts[P]['methods'] & string}` }[keyof Parts];

type MethodNamed<Name> = Name extends `${infer P extends keyof Parts}.${infer M}`
  ? Parts[P]['methods'][M & keyof Parts[P]['methods']]
  : never;

export type ParamsOf<Name extends MethodName> = MethodNamed<Name> extends Method<infer Params> ? Params : never;
export type ResultOf<Name extends MethodName> = MethodNamed<Name> extends Method<never, infer R> ? R : never;
