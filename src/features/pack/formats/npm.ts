// A folder to publish to npm, with the `server.json` that lists it in the MCP Registry.

import { usageError } from '../../../common/errors.ts';
import { quote, shellWord } from '../../../common/text.ts';
import { SERVER_FILE } from '../../../modules/packed.ts';
import { isRegistryName, LONGEST_DESCRIPTION } from '../../../protocol/server-card.ts';
import { PLACEHOLDER_NAMESPACE } from '../../../server/catalog/identity.ts';
import type { CompiledProject, Format, PackedSetting } from '../format.ts';
import { jsonFile, packageFields, serverFiles, startServer } from './node.ts';
import { fieldOf, packageFiles, type Release, releaseOf, settableOf } from './release.ts';

const SERVER_SCHEMA = 'https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json';

/** Nothing else is copied: scripts and dependencies would run or install, and `private` would stop the publishing. */
const COPIED_FIELDS = 'keywords homepage bugs license author contributors funding repository publishConfig'.split(' ');

function registryNameOf({ shortName, identity: { name = '' } }: Release): string {
  if (isRegistryName(name)) return name;
  throw usageError(
    'pack.package-json',
    `The MCP Registry does not allow the name ${quote(name)}.`,
    `Run: npm pkg set mcpName=io.github.OWNER/${shortName}`,
  );
}

function variableOf(setting: PackedSetting) {
  const { type, description, choices, preset } = fieldOf(setting);
  const { variable, required, isSecret } = setting;
  return {
    name: variable,
    description,
    format: type,
    isRequired: required,
    isSecret,
    default: preset?.toString(),
    choices,
  };
}

const serverJsonOf = (project: CompiledProject, release: Release) => ({
  $schema: SERVER_SCHEMA,
  ...release.identity,
  version: release.version,
  packages: [
    {
      registryType: 'npm',
      identifier: release.name,
      version: release.version,
      transport: { type: 'stdio' },
      environmentVariables: settableOf(project).map(variableOf),
    },
  ],
});

export const npmFormat: Format = async (project) => {
  const release = releaseOf(project);
  const { name, shortName, version, description } = release;
  const mcpName = registryNameOf(release);
  const npmPackage = `${name}@${version}`;
  const publicPackage = { identity: release.identity, isListed: true };
  const files = new Map([
    ...packageFiles(project, /^(readme|licen[cs]e|notice)(\.(md|txt))?$/i),
    ...(await serverFiles({ ...project, manifest: { ...project.manifest, npmPackage, publicPackage } })),
  ]);
  const packageJson = {
    name,
    version,
    description,
    mcpName,
    ...Object.fromEntries(COPIED_FIELDS.map((key) => [key, project.packageJson[key]])),
    bin: { [shortName]: SERVER_FILE },
    files: [...new Set(Array.from(files.keys(), (path) => path.replace(/\/.*/, '')))].sort(),
    ...packageFields(project),
    engines: { node: release.node },
  };
  const isScoped = name !== shortName && !project.packageJson.publishConfig;
  return {
    files: files
      .set('package.json', jsonFile(packageJson))
      .set('server.json', jsonFile(serverJsonOf(project, release))),
    start: startServer,
    nextSteps: (out) => [
      `cd ${shellWord(out)}`,
      `npm publish${isScoped ? '    # --access public, unless it is private' : ''}`,
      'mcp-publisher publish    # to list it in the MCP Registry',
    ],
    warnings: [
      mcpName.startsWith(`${PLACEHOLDER_NAMESPACE}/`) &&
        `server.json has the placeholder name ${mcpName}. To list the server in the MCP Registry, set mcpName in package.json to a name that you own, such as io.github.OWNER/${shortName}, and pack again.`,
      description.length > LONGEST_DESCRIPTION &&
        `The description in server.json was cut to ${LONGEST_DESCRIPTION} characters, the most that the MCP Registry takes. Shorten it in package.json.`,
    ].filter((warning) => warning !== false),
  };
};
