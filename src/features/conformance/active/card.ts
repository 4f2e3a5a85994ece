import { CARD_CHECKS } from '../../../checks/card/checks.ts';
import { ServedCard } from '../../../checks/card/served-card.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { endpointOf } from '../../../checks/harness/credentials.ts';
import { STREAMABLE } from '../../../checks/passive/http.ts';

const cardOf = (context: CheckContext): ServedCard => new ServedCard(endpointOf(context), context.timeoutMs);

export const SERVER_CARD_CHECKS = CARD_CHECKS.map(
  (check): ActiveCheck => ({ ...check, ...STREAMABLE, run: (context) => check.run(context.once(cardOf)) }),
);
