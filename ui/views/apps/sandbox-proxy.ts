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

const LOOK_EVERY_MS = 500;

const frame = document.createElement('iframe');
const notify = (method: string, params: object): void => parent.postMessage({ jsonrpc: '2.0', method, params }, '*');
const report = (kind: Observation['kind'], text = '', detail = ''): void => notify(OBSERVED, { kind, text, detail });

function describe(value: unknown): string {
  try {
    const isError = /Error|Exception/.test(Object.prototype.toString.call(value));
    const isData = typeof value === 'object' && value !== null && !isError;
    return isData ? JSON.stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function onViolation({ blockedURI, effectiveDirective, sample }: SecurityPolicyViolationEvent): void {
  if (blockedURI === 'eval' || blockedURI === 'wasm-eval') report('eval', sample, blockedURI);
  else report('blocked', blockedURI, effectiveDirective);
}

/** In an empty frame, which has the same origin and policy, since Chromium preloads a URL only once per document. */
function canPreload(href: string, as: string, crossOrigin: string | null): Promise<boolean> {
  const holder = document.head.appendChild(document.createElement('iframe'));
  const link = Object.assign(document.createElement('link'), { rel: 'preload', as, crossOrigin, href });
  return new Promise<boolean>((resolve) => {
    link.onload = () => resolve(true);
    link.onerror = () => resolve(false);
    holder.contentDocument?.head.append(link);
  }).finally(() => holder.remove());
}

/** Browsers do not say why a file failed. Asking for it with and without CORS tells the causes apart. */
async function reportUnloadable(url: string, as: string, crossOrigin: string | null): Promise<void> {
  const isRemote = url.startsWith('http') && !url.startsWith(location.origin);
  if (!isRemote) return report('unloadable', url);
  if (await canPreload(url, as, crossOrigin)) return report('unloadable', url, 'refused');
  report('unloadable', url, crossOrigin !== null && (await canPreload(url, as, null)) ? 'cors' : '');
}

/** Anything that takes up room counts as drawn, as does a custom element, whose contents may be hidden from us. */
function isEmpty({ body }: Document): boolean {
  const isDrawn = (element: Element): boolean => {
    const { width, height } = element.getBoundingClientRect();
    return width * height > 0 || element.shadowRoot !== null || element.localName.includes('-');
  };
  // biome-ignore lint/performance/useDomNodeTextContent: textContent would count hidden text and scripts.
  return !body || (![...body.querySelectorAll('*')].some(isDrawn) && body.innerText.trim() === '');
}

function watchDrawing(): void {
  let wasEmpty = false;
  setInterval(() => {
    const page = frame.contentDocument;
    if (wasEmpty === (page !== null && isEmpty(page))) return;
    wasEmpty = !wasEmpty;
    report(wasEmpty ? 'empty' : 'drawn');
  }, LOOK_EVERY_MS);
}

function watch(view: View): void {
  view.addEventListener('load', () => report('loaded'));
  view.addEventListener('securitypolicyviolation', onViolation, true);
  view.addEventListener('unhandledrejection', ({ reason }) => report('error', `Uncaught ${describe(reason)}`));
  const onError = ({ target, message, error, lineno, filename }: ErrorEvent): void => {
    if (target instanceof view.HTMLScriptElement)
      void reportUnloadable(target.src, 'script', target.crossOrigin ?? (target.type === 'module' ? '' : null));
    else if (target instanceof view.HTMLLinkElement)
      void reportUnloadable(
        target.href,
        target.as || (target.rel === 'stylesheet' ? 'style' : 'script'),
        target.crossOrigin,
      );
    // Browsers raise the last for a layout that took two frames to settle.
    else if (target === view && !message.startsWith('ResizeObserver loop'))
      report(
        'error',
        // Chromium leaves the text of a SecurityError out of the message.
        (error && message.trim() === 'Uncaught' ? `Uncaught ${describe(error)}` : message).replace(OUR_WRITE, ''),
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
  watchDrawing();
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
