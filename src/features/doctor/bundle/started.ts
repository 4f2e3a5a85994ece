// What shows only once a bundle's server has started: whether it needs its working folder, and which tools it has.

import type { Client } from '../../../client/index.ts';
import { inEmptyFolder } from '../../../common/empty-folder.ts';
import { ToolkitError } from '../../../common/errors.ts';
import { objectsIn } from '../../../common/json.ts';
import { survey } from '../../../contract/survey.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';
import { templateFor } from '../../../targets/bundle/manifest.ts';
import type { ParsedTarget } from '../../../targets/target.ts';
import { tolerantList } from '../../probe/overview.ts';
import { relativePathsIn } from './manifest.ts';
import { type Problem, someOf, warning } from './problem.ts';

/** The names of its tools, or undefined if it does not start. */
async function toolsOf(target: ParsedTarget): Promise<string[] | undefined> {
  const visit = async (client: Client) => ({
    era: client.era,
    tools: objectsIn(await tolerantList(client, 'tools', { warn() {} })),
  });
  try {
    const { visits } = await survey(target, { options: {}, visit });
    return visits[0]?.tools.map(({ name }) => String(name));
  } catch (error) {
    if (error instanceof ToolkitError) return undefined;
    throw error;
  }
}

function toolProblems({ manifest }: Bundle, served: string[]): Problem[] {
  const listed = manifest.tools?.map(({ name }) => String(name));
  const absent = listed?.filter((name) => !served.includes(name)) ?? [];
  const unlisted = listed && !manifest.tools_generated ? served.filter((name) => !listed.includes(name)) : [];
  const fix = 'Correct tools in the manifest, which users see before they install.';
  return [
    absent.length > 0 && warning(`The manifest lists ${someOf(absent)}, which the server does not have.`, fix),
    unlisted.length > 0 &&
      warning(
        `The server has ${someOf(unlisted)}, which the manifest does not list.`,
        `${fix} If they vary, set tools_generated to true.`,
      ),
  ].filter((problem) => problem !== false);
}

/** For a server that has started in the bundle's folder. */
export async function startedProblems(
  bundle: Bundle,
  target: ParsedTarget,
): Promise<Record<'folder' | 'tools', Problem[]>> {
  // A relative path has been reported already.
  const staysInBundle = templateFor(bundle.manifest).command === 'uv' || relativePathsIn(bundle).length > 0;
  const elsewhere = staysInBundle ? undefined : await inEmptyFolder((cwd) => toolsOf({ ...target, cwd }));
  const tools = elsewhere ?? (await toolsOf(target));
  const needsFolder = warning(
    'The server starts only with the bundle as its working folder, and a host may start it in another.',
    'Find its files from the place of its script, as with import.meta.dirname or __file__.',
  );
  return {
    folder: !staysInBundle && !elsewhere && tools ? [needsFolder] : [],
    tools: tools ? toolProblems(bundle, tools) : [],
  };
}
