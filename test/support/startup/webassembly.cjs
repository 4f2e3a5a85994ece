// V8 optimises the HTTP parser of undici and of fetch in the background, which takes a third of a short command's CPU time.
const FLAGS = ['wasm-tier-up', 'wasm-dynamic-tiering', 'wasm-lazy-compilation'];

WebAssembly.Module = new Proxy(WebAssembly.Module, {
  construct(Module, args) {
    const { setFlagsFromString } = require('node:v8');
    for (const flag of FLAGS) setFlagsFromString(`--no-${flag}`);
    try {
      return new Module(...args);
    } finally {
      // V8 refuses cached code that was made under other flags.
      for (const flag of FLAGS) setFlagsFromString(`--${flag}`);
    }
  },
});
WebAssembly.compile = async (bytes) => new WebAssembly.Module(bytes);
