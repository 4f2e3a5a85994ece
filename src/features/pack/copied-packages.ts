// Decides which packages cannot be bundled. They are copied whole if the format has files, and named otherwise.
import { join } from 'node:path';
import { groupBy } from '../../common/group-by.ts';
import { inOrder, objectOr } from '../../common/json.ts';
import { memoize } from '../../common/memoize.ts';
import { packageNameOf } from '../../modules/dependencies/package-set.ts';
import type { SourceLocation } from '../../modules/manifest.ts';
import { PHOTON_CORE } from '../../modules/photon/names.ts';
import type { FormatName, PackageTree } from './format.ts';
import { APP } from './included.ts';
import { type LeftImport, ourPackage, PROJECT_CODE } from './modules-bundle.ts';
import { nameOfPackage, packageFolderOf } from './package-info.ts';
import { copyPackages, declaredBy, installedFrom, isForThisMachine, isNative, type Package } from './package-tree.ts';
import type { Source } from './source.ts';
import { type FileNeed, fileNeedsOf, fixForNative, placeOfImport, type Uncarried } from './uncarried.ts';

/** The running server gives this one to the packages. */
const OURS = 'mcprig';

function memoized<T>(compute: (folder: string) => T): (folder: string) => T {
  const known = new Map<string, T>();
  return (folder) => memoize(known, folder, () => compute(folder));
}

class Plan {
  readonly problems = new Map<string, Uncarried>();
  /** The packages that the bundle would import, by their folders. */
  readonly reached = new Map<string, Package>();
  readonly #source: Source;
  readonly #format: FormatName;
  /** The files of each package that the first bundle has. */
  readonly #bundled: Map<string, string[]>;
  readonly #isForThisMachine = memoized(isForThisMachine);
  readonly #needsOf = memoized((folder) =>
    (this.#bundled.get(folder) ?? []).flatMap((file) => fileNeedsOf(file, this.#source.code.source.folder)),
  );

  constructor(source: Source, format: FormatName) {
    const { packageFiles, importedAs } = source.trial;
    this.#source = source;
    this.#format = format;
    // Photon's base package also holds Photon's own compiler and installer, which never run here.
    const files = packageFiles.filter((file) => nameOfPackage(importedAs.get(file) ?? file) !== PHOTON_CORE);
    this.#bundled = groupBy(files, packageFolderOf);
  }

  #importsOf(folder: string): Package[] {
    return this.#source.trial.packageImports.get(folder) ?? [];
  }

  /** What it declares and what it is seen to import, of the packages that are installed. */
  readonly #dependenciesOf = memoized((folder) => {
    const declared = declaredBy(folder);
    const installed = [...declared.keys()].flatMap((name) => installedFrom(folder, name) ?? []);
    const external = this.#format === 'mcpb' ? [] : this.#source.code.external;
    return [...new Map([...installed, ...this.#importsOf(folder)].map((each) => [each.name, each])).values()]
      .filter(({ name }) => name !== OURS && !external.includes(name))
      .map((each) => ({ ...each, isOptional: declared.get(each.name) ?? true }))
      .sort((a, b) => inOrder(a.name, b.name));
  });

  /** A package with native code that this one is, or cannot do without. */
  #nativeIn(start: Package, test = this.#isForThisMachine): Package | undefined {
    const all = new Map([[start.folder, start]]);
    for (const [folder, each] of all) {
      if (test(folder)) return each;
      for (const next of this.#dependenciesOf(folder)) if (!next.isOptional) all.set(next.folder, next);
    }
    return undefined;
  }

  #placeOf({ name, folder }: Package): SourceLocation {
    const { sources, ownCode } = this.#source;
    const others = [...this.#bundled].flatMap(([each, files]) => (each === folder ? [] : files));
    return ownCode.strings.get(name) ?? placeOfImport(name, [...sources, ...others], join(folder, 'package.json'));
  }

  #refuseNative(native: Package): void {
    const problem = `The package ${native.name} has native code.`;
    const fix = fixForNative(native.name, this.#format);
    this.problems.set(native.folder, { place: this.#placeOf(native), problem, fix, isCertain: true });
  }

  /** Without those that have native code. An optional one is missed only if the project's code names it. */
  readonly copiedFor = (folder: string): Package[] =>
    this.#dependenciesOf(folder).filter((each) => {
      if (!each.isOptional) {
        if (this.#isForThisMachine(each.folder)) this.#refuseNative(each);
        return !this.#isForThisMachine(each.folder);
      }
      if (!this.#nativeIn(each)) return true;
      const manifest = join(folder, 'package.json');
      if (this.#source.ownCode.strings.has(each.name)) this.#refuseNative(each);
      else if (!this.problems.has(each.folder))
        this.problems.set(each.folder, {
          place: { file: manifest },
          problem: `${nameOfPackage(manifest)} can use ${each.name}, which has native code and is left out.`,
          fix: `If the server needs it: ${fixForNative(each.name, this.#format)}`,
          isCertain: false,
        });
      return false;
    });

  #refuseFiles({ name, folder }: Package, needs: FileNeed[]): void {
    const need = needs.find(({ isCertain }) => isCertain) ?? needs[0];
    const fix = `${fixForNative(name, this.#format)} Or use --format node.`;
    if (need) this.problems.set(folder, { ...need, fix });
  }

  /** Those that the bundle would import, and that would not work in it. */
  #unbundled(): Package[] {
    const found: Package[] = [];
    for (const each of this.#importsOf(PROJECT_CODE)) this.reached.set(each.folder, each);
    for (const [folder, each] of this.reached) {
      const imports = this.#importsOf(folder);
      const declared = declaredBy(folder);
      const mayUseNative = imports.some((next) => declared.get(next.name) && this.#nativeIn(next, isNative));
      const needs = this.#needsOf(folder);
      if (isNative(folder) && this.#bundled.has(folder)) this.#refuseNative(each);
      else if (this.#format !== 'fetch' && this.#bundled.has(folder) && (needs.length > 0 || mayUseNative))
        found.push(each);
      else {
        this.#refuseFiles(each, needs);
        for (const next of imports) this.reached.set(next.folder, next);
      }
    }
    return found;
  }

  /** The project's dependencies that its code names in a string, as it does a plugin. */
  #named(): Package[] {
    const { ownCode, code } = this.#source;
    const names = new Set([...ownCode.strings.keys()].flatMap((text) => packageNameOf(text) ?? []));
    const { dependencies, devDependencies } = this.#source.packageJson;
    return Object.keys({ ...objectOr(dependencies), ...objectOr(devDependencies) })
      .filter((name) => names.has(name) && name !== OURS && !code.external.includes(name))
      .sort(inOrder)
      .flatMap((name) => installedFrom(code.source.folder, name) ?? []);
  }

  /** Those that are found by name come first, since only one package can have a name's place. */
  roots(): Package[] {
    const unbundled = this.#unbundled();
    const computesImports = unbundled.some(({ folder }) => this.#needsOf(folder).some((need) => need.isImport));
    const external = Object.entries(this.#format === 'mcpb' ? this.#source.externalFolders : {});
    const all = [
      ...external.map(([name, folder]) => ({ name, folder })),
      ...(computesImports ? this.#named() : []),
      ...unbundled,
    ];
    return [...new Map(all.map((each) => [each.folder, each])).values()].filter((each) => {
      if (this.#isForThisMachine(each.folder)) this.#refuseNative(each);
      return !this.#isForThisMachine(each.folder);
    });
  }
}

export interface PlannedPackages {
  copied: PackageTree;
  problems: Uncarried[];
  /** The imports that stay in the project's code, and in the packages that are bundled. */
  left: LeftImport[];
}

export function planPackages(source: Source, format: FormatName): PlannedPackages {
  const plan = new Plan(source, format);
  const copied = copyPackages(plan.roots(), plan.copiedFor);
  if ([...copied.files.values()].some((content) => Buffer.from(content).includes(OURS)))
    for (const [name, text] of Object.entries(ourPackage()))
      copied.files.set(`${APP}/node_modules/${OURS}/${name}`, text);
  const isBundled = (folder: string): boolean =>
    plan.reached.has(folder) && !copied.places.has(folder) && !plan.problems.get(folder)?.isCertain;
  return {
    copied,
    problems: [...plan.problems.values()],
    left: source.trial.left.filter(({ importer }) => !importer || isBundled(packageFolderOf(importer))),
  };
}
