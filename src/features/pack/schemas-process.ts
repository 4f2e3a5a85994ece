// A process that loads a project's modules, and sends `pack` every schema that the server would compile.
import { discover } from '../../modules/discover.ts';
import { type HostOptions, ModuleHost } from '../../modules/host.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { inspectSchema } from '../../schema/inspect.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { Server } from '../../server/server.ts';
import { IN_MEMORY } from '../../store/store.ts';

async function schemaKeysOf(options: HostOptions): Promise<string[]> {
  const keys = new Set<string>();
  const validators: ValidatorCache = {
    remember(key, generate) {
      keys.add(key);
      return generate();
    },
  };
  const server = new Server({ store: { address: IN_MEMORY, name: 'pack' } });
  const host = new ModuleHost(
    server,
    { ...options, validators },
    new ProjectVariables(discover(options.path, options.skills)),
  );
  await host.start();
  const { tools, resources, resourceTemplates, prompts } = server.catalog;
  for (const list of [tools, resources, resourceTemplates, prompts])
    for (const { input } of list.values()) input.prepare();
  for (const { output } of tools.values()) {
    output?.prepare();
    // A library's result is also checked against what is listed, at the first call.
    if (output) keys.add(inspectSchema(output.json).json);
  }
  await host.close();
  return [...keys];
}

process.once('message', async (options: HostOptions) => {
  process.send?.(await schemaKeysOf(options), () => process.exit());
});
