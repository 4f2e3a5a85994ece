// Runs on the App's origin: loads the App in an inner frame, passes messages on, and reports what goes wrong in it.
import {
  allowOf,
  OBSERVED,
  type Observation,
  PROXY_READY,
  RESOURCE_READY,
  SANDBOX_FLAGS,
  SANDBOX_PREFIX,
} from './sandbox-protocol.ts';

type View = Window & typeof globalThis;

/** Chromium puts this in the syntax errors of a page that was written. */
const OUR_WRITE = "Failed to execute 'write' on 'Document': ";

const frame = document.createElement('iframe');
const notify = (method: string, params: object): void => parent.postMessage({ jsonrpc: '2.0', method, params }, '*');
const report = (kind: Observation['kind'], text = '', detail = ''): void => notify(OBSERVED, { kind, text, detail });

function describe(value: unknown): string {
  try {
    const isData = typeof value === 'object' && value !== null && !('message' in value && 'stack' in value);
    return isData ? JSON.stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function onViolation({ blockedURI, effectiveDirective, sample }: SecurityPolicyViolationEvent): void {
  if (blockedURI === 'eval' || blockedURI === 'wasm-eval') report('eval', sample, blockedURI);
  else report('blocked', blockedURI, effectiveDirective);
}

function watch(view: View): void {
  view.addEventListener('load', () => report('loaded'));
  view.addEventListener('securitypolicyviolation', onViolation, true);
  view.addEventListener('unhandledrejection', ({ reason }) => report('error', `Uncaught ${describe(reason)}`));
  const onError = ({ target, message, lineno, filename }: ErrorEvent): void => {
    if (target instanceof view.HTMLScriptElement) report('unloadable', target.src);
    else if (target instanceof view.HTMLLinkElement) report('unloadable', target.href);
    // Browsers raise the last for a layout that took two frames to settle.
    else if (target === view && !message.startsWith('ResizeObserver loop'))
      report(
        'error',
        message.replace(OUR_WRITE, ''),
        filename.startsWith(location.origin) ? '' : filename && `${filename}:${lineno}`,
      );
  };
  view.addEventListener('error', onError, true);
  view.addEventListener('click', ({ target, defaultPrevented }) => {
    const button = target instanceof view.Element ? target.closest<HTMLButtonElement>('button, input') : null;
    if (button?.type === 'submit' && button.form && !defaultPrevented) report('form');
  });
  for (const level of ['error', 'warn'] as const) {
    const print = view.console[level];
    view.console[level] = (...values) => {
      report('console', values.map(describe).join(' '), level);
      print(...values);
    };
  }
}

/** The frame inherits this page's policy. Writing it lets us listen first, and leaves its HTML as it was served. */
function load({ html, permissions }: { html: string; permissions: object }): void {
  frame.title = 'App';
  frame.sandbox.value = SANDBOX_FLAGS;
  frame.allow = allowOf(Object.keys(permissions));
  document.body.append(frame);
  const view = frame.contentWindow as View;
  view.document.open();
  watch(view);
  view.document.write(html);
  view.document.close();
}

// The policy of this page decides where the App may navigate to.
addEventListener('securitypolicyviolation', onViolation);
addEventListener('message', ({ source, data }) => {
  const isReserved = typeof data?.method === 'string' && data.method.startsWith(SANDBOX_PREFIX);
  if (source === parent && data?.method === RESOURCE_READY && !frame.isConnected) load(data.params);
  else if (isReserved) return;
  else if (source === parent) frame.contentWindow?.postMessage(data, location.origin);
  else if (source === frame.contentWindow) parent.postMessage(data, '*');
});
notify(PROXY_READY, {});
