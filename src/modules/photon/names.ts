export const PHOTON_CORE = '@portel/photon-core';

/** The exports of that package which are connected to our call. */
export const ADAPTED_EXPORTS = [
  'PhotonMCP',
  'executionContext',
  'setLockManager',
  'setPromptHandler',
  'setElicitHandler',
  'setDefaultMemoryBackend',
  'setDefaultDataBackend',
] as const;

/** Only Photon's base class and the class that its mixin makes have this method. */
export const BASE_CLASS_MARK = 'setMCPFactory';

const otherServer = "Connect to the other server with 'mcprig/client' in onInitialize, or import its code.";
const assignedLocks = 'Keep the holder in this.memory with update(), and compare it with this.caller.id.';
const instances = 'A module has one instance. Keep what differs in this.memory, under a key for each.';
const settings = 'Take the value as a constructor parameter, which is read from the environment.';
const client = 'Use this.caller and this.clientCapabilities.';

/** The members that Photon gives a class and mcprig does not, each with what to do instead. */
export const UNSUPPORTED_MEMBERS: Record<string, string> = {
  call: otherServer,
  mcp: otherServer,
  photon: otherServer,
  data: 'Keep the records in this.memory, whose list() finds keys by their prefix.',
  storage: 'Keep data in this.memory, or take a folder as a constructor parameter.',
  schedule: 'Put @scheduled on a method.',
  channel: 'Use this.log(), or this.notifyResourceUpdated() for clients that subscribe.',
  assetUrl: 'Serve the file with @resource.',
  acquireLock: assignedLocks,
  transferLock: assignedLocks,
  releaseLock: assignedLocks,
  getLock: assignedLocks,
  instance: instances,
  allInstances: instances,
  instanceMeta: instances,
  config: settings,
  callerCwd: settings,
  request: client,
  client,
  formats: 'Hosts choose how to show a result.',
  shell: "Use 'node:child_process'.",
};

export const ROOTS_FIX = 'Write: await this.roots()';
