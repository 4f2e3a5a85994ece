/** What the specification asks of a server that no check covers, and why. */
export const UNOBSERVABLE: readonly { obligation: string; reason: string }[] = Object.entries({
  'A local server binds only to loopback': "It takes connecting to addresses other than the target's.",
  'Closing a modern HTTP stream cancels its request': 'The stream was the only place where the work could be seen.',
  'A legacy disconnect does not cancel': 'Only a resumable stream would show it, and resuming is optional.',
  'A notification that is not accepted gets an HTTP error': 'Which notifications it accepts is up to the server.',
  'A subscription that the server ends is announced with notifications/cancelled':
    'A client cannot make a server end one, and two pages of the specification disagree on how it is done.',
  'A list does not change as a side effect of requests on one connection':
    'After a call, that looks the same as a change for everyone, which is allowed.',
  'A message goes to only one stream': 'Two equal notifications cannot be told from one that was sent twice.',
  'requestState expires': 'The lifetime is not published, and may be longer than any run.',
  'A URL to open works only for the user who was asked': 'It takes two people who sign in to the page.',
  'Internal errors are reported as -32603': 'A client cannot cause one at will.',
  'No token is passed on': 'What the server sends elsewhere cannot be seen from here.',
  'A scope challenge names every scope that is needed': 'Only the server knows which those are.',
  'Logs and URLs hold no secrets or personal data': 'Only the server knows which values those are.',
  'Access control, rate limits and sanitised paths and outputs':
    'Trying them would be an attack, and the policy is up to the server.',
}).map(([obligation, reason]) => ({ obligation, reason }));
