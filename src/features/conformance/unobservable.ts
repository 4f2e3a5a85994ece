/** Requirements of the specification that no check covers, and why. */
export const UNOBSERVABLE: readonly { obligation: string; reason: string }[] = Object.entries({
  'A local server binds only to loopback': "Checking it would mean connecting to addresses other than the target's.",
  'Closing a modern HTTP stream cancels its request':
    'Once the stream is closed, the client cannot see whether the work stopped.',
  'A legacy disconnect does not cancel': 'Only a resumable stream would show it, and resuming is optional.',
  'A notification that is not accepted gets an HTTP error': 'The server decides which notifications it accepts.',
  'A subscription that the server ends is announced with notifications/cancelled':
    'A client cannot make a server end one, and two pages of the specification disagree on how it is done.',
  'A list does not change as a side effect of requests on one connection':
    'After a call, that looks the same as a change for all clients, which is allowed.',
  'A message goes to only one stream': 'Two equal notifications look the same as one that was sent twice.',
  'skills/get answers for a skill that is not listed': 'A client cannot know the URI of such a skill.',
  'A Server Card has no proprietary logic and no data of one user': 'Only the server knows which those are.',
  'A closed event stream on HTTP releases its resources': 'Once the stream is closed, the client sees nothing more.',
  'A subscription to events is allowed only to those who may see them': 'Only the server knows who may.',
  'An additive change of an event type ends no subscription': "A client cannot change a server's event types.",
  'A long webhook subscription, and its verification, survive a restart':
    'A check cannot restart a server on HTTP, or wait for days.',
  "A webhook's address is checked at each delivery":
    'Checking it needs a name that resolves first to a public address, and checks give only their own loopback listener.',
  'An event is delivered in order and at least once': 'Only the server knows which events occurred.',
  'requestState expires': 'The lifetime is not published, and may be longer than any run.',
  'An elicitation URL works only for the user it was sent to': 'Checking it needs two people who sign in to the page.',
  'Internal errors are reported as -32603': 'A client cannot cause one at will.',
  'Tokens are not passed through to other services': 'A client cannot see what the server sends to other services.',
  'A scope challenge names every scope that is needed': 'Only the server knows which scopes it needs.',
  'Logs and URLs contain no secrets or personal data': 'Only the server knows which values are secret or personal.',
  'Access control, rate limits and sanitised paths and outputs':
    'Trying them would be an attack, and the policy is up to the server.',
}).map(([obligation, reason]) => ({ obligation, reason }));
