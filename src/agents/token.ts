// A token also names the port of the engine that gave it, so a shell command needs nothing else.

export const LOOPBACK = "127.0.0.1";

export const originOf = (port: number) => `http://${LOOPBACK}:${port}`;

export const tokenOf = (port: number, secret: string) => `${port}.${secret}`;

export function portIn(token: string): number | undefined {
  const port = Number(/^(\d{1,5})\.[0-9a-f]{32}$/.exec(token)?.[1]);
  return port > 0 && port < 2 ** 16 ? port : undefined;
}
