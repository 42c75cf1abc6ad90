import { Command, InvalidArgumentError } from "commander";
import type { CommonFlags } from "../cluster.js";

export interface HarvesterFlags extends CommonFlags {
  activate?: boolean;
  dryRun?: boolean;
  timeout: number;
}

export interface FileFlags extends CommonFlags {
  network?: string[];
  apply?: boolean;
  skipInvalid?: boolean;
}

const FORMATS = {
  dnsmasq: "dhcp-host lines, or a dhcp-hostsfile",
  kea: "the reservations in Kea's configuration",
  csv: "a table of MACs, addresses and names",
};
export type Format = keyof typeof FORMATS;

function seconds(text: string): number {
  if (!/^[1-9]\d*s?$/.test(text)) throw new InvalidArgumentError("Give a number of seconds, such as 30.");
  return Number.parseInt(text, 10);
}

export function importCommand(): Command {
  const command = new Command("import").description("Bring addresses over from another DHCP server");
  command
    .command("harvester")
    .description("Copy vm-dhcp-controller's pools and claims, from every namespace. The pools stay paused")
    .option("--activate", "then put the pools in service; vm-dhcp-controller must be stopped")
    .option("--dry-run", "have the API server check every write, and make none")
    .option("--timeout <seconds>", "how long --activate waits on a controller that makes no progress", seconds, 30)
    .action(async (_flags, self: Command) => {
      const { importHarvester } = await import("./harvester/run.js");
      await importHarvester(self.optsWithGlobals<HarvesterFlags>());
    });
  for (const [format, source] of Object.entries(FORMATS)) {
    command
      .command(format)
      .description(`Print claims for ${source}`)
      .argument("<file>", "the file, or - for standard input")
      .option(
        "--network <[cidr=]name>",
        "the hosts' network, or that of one subnet; repeatable (default: that of the pool with the address)",
        (value, earlier?: string[]) => [...(earlier ?? []), value],
      )
      .option("--apply", "create the claims in the cluster instead")
      .option("--skip-invalid", "go on without the lines that have errors")
      .action(async (file: string, _flags, self: Command) => {
        const { importFile } = await import("./files/run.js");
        await importFile(format as Format, file, self.optsWithGlobals<FileFlags>());
      });
  }
  return command;
}
