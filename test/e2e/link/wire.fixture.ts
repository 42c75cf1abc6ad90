import { execFileSync } from "node:child_process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { findLink, listLinks, watchLinks } from "#link/links";
import { planPort, type Segment } from "#link/plan";
import { type Handlers, PacketSocket } from "#link/socket";
import { eventually } from "#sandbox/eventually";
import { assertIsolated } from "#sandbox/isolation";

export const NODE = "node-a";

const sockets: PacketSocket[] = [];

/** Blocks the event loop, so that a test decides what has happened before a socket wakes. */
export function ip(...commands: string[]): string {
  assertIsolated();
  return execFileSync("ip", ["-batch", "-"], { input: `${commands.join("\n")}\n`, encoding: "utf8" });
}

/** A veth pair with both ends up. */
export function cable(near: string, far: string, bridge?: string): void {
  ip(`link add ${near} type veth peer name ${far}`, `link set ${far} up`);
  ip(`link set ${near} ${bridge ? `master ${bridge}` : ""} up`);
}

export async function running(...names: string[]): Promise<void> {
  await eventually(() => names.every((name) => ip(`link show ${name}`).includes("state UP")));
}

export function planFor(segment: Segment, node = NODE) {
  const { plan, problem } = planPort(listLinks(), node, segment);
  if (problem) throw new Error(problem.message);
  return plan;
}

/** A socket that keeps what it hears. */
export function listen(name: string, handlers: Partial<Handlers> = {}) {
  const frames: Buffer[] = [];
  const errors: unknown[] = [];
  const socket = new PacketSocket(findLink(name)!.index, {
    onFrame: (input, offset, length) => frames.push(Buffer.from(input.subarray(offset, offset + length))),
    onError: (error) => errors.push(error),
    ...handlers,
  });
  sockets.push(socket);
  return { socket, frames, errors };
}

/** Whether a watch on links wakes because of `action`. The kernel queues its notices before a request returns. */
export async function wakesWatch(action: () => unknown): Promise<boolean> {
  let woken = false;
  const stop = watchLinks(() => (woken = true), console.error);
  action();
  await nextTurn();
  await nextTurn();
  stop();
  return woken;
}

export function clearNetwork(): void {
  assertIsolated();
  for (const socket of sockets.splice(0)) socket.close();
  for (const { name, kind } of listLinks()) {
    if (["bridge", "veth", "macvlan"].includes(kind ?? "") && findLink(name)) ip(`link delete ${name}`);
  }
}

/** The command that runs `code` in a Node process of its own, where it can import the libs. */
export function program(code: string, ...flags: string[]): string[] {
  return [
    "env",
    `--chdir=${process.cwd()}`,
    process.execPath,
    ...flags,
    "--import",
    "tsx",
    "--input-type=module",
    "--eval",
    code,
  ];
}
