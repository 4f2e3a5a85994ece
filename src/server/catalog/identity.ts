// What a project's package.json says of its server, for the Server Card and for the MCP Registry's `server.json`.
import { isObject, type JsonObject } from '../../common/json.ts';
import { parseWebUrl } from '../../common/network.ts';
import { clip } from '../../common/text.ts';
import { LONGEST_DESCRIPTION } from '../../protocol/server-card.ts';

export const PLACEHOLDER_NAMESPACE = 'com.example';

/** The name may be one that the registry does not allow. */
export interface PackageIdentity {
  name: string | undefined;
  description: string | undefined;
  websiteUrl: string | undefined;
  /** Only on the two services that the MCP Registry accepts. */
  repository: { url: string; source: string } | undefined;
}

export interface PublicPackage {
  identity: PackageIdentity;
  /** It has an `mcpName`, so its author means it to be listed in public. */
  isListed: boolean;
}

const REPOSITORY = /^(?:(?:.*[/@])?(github|gitlab)(?:\.com[:/]|:))?([\w-]+)\/([\w.-]+?)(?:\.git)?\/?(?:#.*)?$/;

export const textIn = (object: JsonObject, key: string): string | undefined =>
  (typeof object[key] === 'string' && object[key].trim()) || undefined;

export const withoutScope = (name: string): string => name.replace(/^@.*\//, '');

export function identityOfPackage(packageJson: JsonObject): PackageIdentity {
  const { repository } = packageJson;
  const [, source = 'github', owner, repositoryName] =
    REPOSITORY.exec(String(isObject(repository) ? repository.url : repository)) ?? [];
  const namespace = owner && source === 'github' ? `io.github.${owner}` : PLACEHOLDER_NAMESPACE;
  const name = textIn(packageJson, 'name');
  const description = textIn(packageJson, 'description');
  const homepage = parseWebUrl(textIn(packageJson, 'homepage') ?? '');
  return {
    name: textIn(packageJson, 'mcpName') ?? (name && `${namespace}/${withoutScope(name)}`),
    description:
      description && description.length > LONGEST_DESCRIPTION
        ? clip(description, LONGEST_DESCRIPTION - 1)
        : description,
    websiteUrl: homepage && Object.assign(homepage, { username: '', password: '' }).href,
    repository: owner ? { url: `https://${source}.com/${owner}/${repositoryName}`, source } : undefined,
  };
}

/** Nothing for a private package that is not to be listed. */
export function publicPackageOf(packageJson: JsonObject): PublicPackage | undefined {
  const isListed = textIn(packageJson, 'mcpName') !== undefined;
  return isListed || !packageJson.private ? { identity: identityOfPackage(packageJson), isListed } : undefined;
}
