import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Patience } from "../eventually.js";
import { scratchFolder } from "../isolation.js";
import type { Guest } from "../network.js";
import type { Process } from "../process.js";
import { searchPath } from "../tools.js";
import { CLIENT_PROGRAMS, type ClientName, type ClientProgram } from "./programs.js";

const LEASE_EVENTS = new Set(["BOUND", "RENEW", "REBIND", "REBOOT"]);
const END_OF_EVENT = "\n--\n";

export interface DhcpLease {
  /** BOUND, RENEW, REBIND or REBOOT. Only dhcpcd says REBIND; the others call it RENEW. */
  event: string;
  address: string;
  serverIP: string;
  leaseTime: number;
  /** All that the client told its hook, under its own names, without `new_`. */
  options: Record<string, string>;
}

export interface DhcpClientOptions {
  args?: readonly string[];
  /** More lines for dhclient.conf or dhcpcd.conf. */
  config?: string;
}

/** A real DHCP client on a guest's eth0. It starts at once, and keeps asking until it is stopped. */
export class DhcpClient {
  readonly process: Process;
  readonly #program: ClientProgram;
  readonly #events: string;

  constructor(
    private readonly guest: Guest,
    name: ClientName,
    { args = [], config = "" }: DhcpClientOptions = {},
  ) {
    const folder = scratchFolder(name);
    const hook = join(folder, "hook");
    this.#program = CLIENT_PROGRAMS[name];
    this.#events = `${hook}.events`;
    writeFileSync(this.#events, "");
    writeFileSync(hook, hookScript(this.#program), { mode: 0o755 });
    // udhcpc passes its own environment on to the hook, where it would look like options.
    const command = ["env", "-i", `PATH=${searchPath()}`, ...this.#program.command({ folder, hook, args, config })];
    this.process = guest.spawn(command, { name: `${name} on ${guest.name}` });
  }

  /** Every lease so far, oldest first. */
  get leases(): DhcpLease[] {
    const records = readFileSync(this.#events, "utf8").split(END_OF_EVENT).slice(0, -1);
    return records.map((record) => parseEvent(record, this.#program)).filter(({ event }) => LEASE_EVENTS.has(event));
  }

  /** The first lease. */
  bound(patience?: Patience): Promise<DhcpLease> {
    return this.#leaseAfter(0, patience);
  }

  /** Renews by unicast. dhclient cannot be told to, so for it this waits for T1. */
  async renew(patience?: Patience): Promise<DhcpLease> {
    await this.bound(patience);
    const seen = this.leases.length;
    if (this.#program.renewSignal) this.process.signal(this.#program.renewSignal);
    return this.#leaseAfter(seen, patience);
  }

  /** Loses the client's unicasts until it has renewed by broadcast. All but udhcpc wait for T2 to do so. */
  async rebind(patience?: Patience): Promise<DhcpLease> {
    const { serverIP } = await this.bound(patience);
    // A bridge drops a frame addressed to the port that it came from.
    await this.guest.ip(`neighbour replace ${serverIP} lladdr ${this.guest.mac} dev eth0 nud permanent`);
    try {
      return await this.renew({ timeoutMs: 90_000, ...patience });
    } finally {
      await this.guest.ip(`neighbour flush to ${serverIP} dev eth0 nud permanent`);
    }
  }

  /** Ends the client without a RELEASE, and takes its address off eth0. */
  async stop(): Promise<void> {
    await this.process.kill();
    await this.guest.run("ip", "-4", "address", "flush", "dev", "eth0");
  }

  #leaseAfter(seen: number, patience?: Patience): Promise<DhcpLease> {
    const next = () => {
      const lease = this.leases[seen];
      if (!lease) throw new Error(`${this.process.name} got no lease:\n${this.process.tail()}`);
      return lease;
    };
    return this.process.until(next, { intervalMs: 10, ...patience });
  }
}

function hookScript({ configure, reason }: ClientProgram): string {
  return `#!/bin/sh\n${configure}\n{ echo "${reason}"; env; echo --; } >> "$0.events"\n`;
}

function parseEvent(record: string, { prefix, names }: ClientProgram): DhcpLease {
  const [event = "", ...variables] = record.split("\n");
  const options: Record<string, string> = {};
  for (const variable of variables) {
    const [, name, value = ""] = /^([a-z]\w*)=(.*)$/.exec(variable) ?? [];
    if (name?.startsWith(prefix)) options[name.slice(prefix.length)] = value;
  }
  return {
    event: event.toUpperCase(),
    address: options[names.address] ?? "",
    serverIP: options[names.serverIP] ?? "",
    leaseTime: Number(options[names.leaseTime]),
    options,
  };
}
