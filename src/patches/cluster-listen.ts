import cluster from 'node:cluster';

type Callback = (...result: unknown[]) => void;
type GetServer = (server: unknown, options: unknown, callback: Callback) => void;

/**
 * In a worker, `listen` and `bind` ask the primary for the socket. While the channel to it is unreferenced, Node would
 * see nothing to wait for, and so take code that awaits them for code that can never finish.
 */
export function stayAliveWhileBinding(): void {
  const internals = cluster as { _getServer?: GetServer };
  const { _getServer: getServer } = internals;
  if (!getServer) return;
  internals._getServer = (server, options, callback) => {
    const timer = setInterval(() => {}, 60_000);
    getServer.call(cluster, server, options, (...result) => {
      clearInterval(timer);
      callback(...result);
    });
  };
}
