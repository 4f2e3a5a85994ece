// The passive conformance checks, as the inspector of a timeline.
import { PassiveChecker } from '../../checks/passive/checker.ts';
import type { TransportName } from '../../transport/transport.ts';
import { withNumbers } from '../recording/file/format.ts';
import type { Finding, Inspector } from './timeline.ts';

export function passiveFindings(): (transport: TransportName) => Inspector {
  let found: Finding[] = [];
  const checker = new PassiveChecker({
    onViolation(id, message, { status, fix, spec }) {
      if (!found.some((other) => other.id === id)) found.push({ id, status, message, fix, spec });
    },
  });
  return (transport) => {
    const check = checker.watch(transport);
    return (event) => {
      found = [];
      check(withNumbers(event));
      return found;
    };
  };
}
