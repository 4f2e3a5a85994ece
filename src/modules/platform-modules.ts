/** The platform that alone has a module, as Workers has `cloudflare:workers`. */
export function platformOf(specifier: string): 'Workers' | 'Bun' | undefined {
  if (specifier.startsWith('cloudflare:')) return 'Workers';
  return /^bun(:|$)/.test(specifier) ? 'Bun' : undefined;
}
