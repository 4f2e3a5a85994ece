import { discover } from '../../modules/discover.ts';
import { type HostOptions, ModuleHost } from '../../modules/host.ts';
import { projectOf } from '../../modules/packed.ts';
import { ProjectVariables, variableName, variablesOf } from '../../modules/settings/variables.ts';
import { Server } from '../../server/server.ts';
import { IN_MEMORY } from '../../store/store.ts';

/** The variables that a project's constructors require and its `.env` files do not set. No module is run. */
export async function variablesToSet(options: HostOptions): Promise<string[]> {
  const variables = new ProjectVariables(
    options.packed ? projectOf(options.packed) : discover(options.path, options.skills),
  );
  const server = new Server({ store: { address: IN_MEMORY, name: variables.atStart.project.name } });
  const { files, classes } = await new ModuleHost(server, options, variables).prepare();
  const names = files.flatMap((file, index) =>
    (classes[index]?.settings ?? [])
      .filter(({ required }) => required)
      .map(({ name }) => variableName(file, name))
      .filter((name) => !variablesOf(file, variables.atStart).get(name)?.value),
  );
  return [...new Set(names)];
}
