import { Command, Option } from "commander";
import { type Cluster, type CommonFlags, connect } from "./cluster.js";
import { parseAddress, parseSince, parseTail } from "./fleet/options.js";
import { PROGRAM } from "./program.js";

/** One run of a command: its flags, its cluster and its arguments. */
export interface Invocation<Flags = object> extends Cluster {
  flags: CommonFlags & Flags;
  args: string[];
}

/** Resolves to false if the command ran, and found or left something broken. */
type Run<Flags> = (invocation: Invocation<Flags>) => Promise<boolean | void>;

function running<Flags>(load: () => Promise<{ run: Run<Flags> }>) {
  return async function (this: Command): Promise<void> {
    const flags = this.optsWithGlobals<CommonFlags & Flags>();
    const [{ run }, cluster] = await Promise.all([load(), connect(flags)]);
    if ((await run({ ...cluster, flags, args: this.args })) === false) process.exitCode = 1;
  };
}

const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${PROGRAM} ${line}`).join("\n")}`;

export const inspectCommands = (): Command[] => [
  new Command("pools")
    .description("show how full and how healthy each pool is")
    .action(running(() => import("./pools/run.js"))),
  new Command("leases")
    .description("list who holds which address")
    .argument("[pool]", "list this pool's addresses, whatever the holder's namespace")
    .action(running(() => import("./leases/run.js"))),
  new Command("map")
    .description("draw a pool's addresses by state")
    .argument("<pool>", "NAME or NAMESPACE/NAME")
    .argument("[cidr]", "draw only this part of it")
    .addHelpText("after", examples("map lab", "map infra/campus 10.1.4.0/24"))
    .action(running(() => import("./map/run.js"))),
  new Command("why")
    .summary("find out why a machine gets no address")
    .description(
      "Walks VM, claim, pool, ledger, speakers and nodes. If a link is broken, names it with its remedy and exits 1.",
    )
    .argument("<vm|mac|ip>", "a VM or claim as NAME or NAMESPACE/NAME, a MAC in any spelling, or an address")
    .addHelpText("after", examples("why web-1 -n shop", "why 52-54-00-AB-CD-EF", "why 10.20.0.10"))
    .action(running(() => import("./why/run.js"))),
];

export const repairCommand = (): Command =>
  new Command("repair")
    .summary("rebuild the ledger's missing blocks")
    .description(
      "Rebuilds the IPBlocks that pools list but the ledger lacks, from the claims' status. It never overwrites a " +
        "block, and is safe to repeat, to interrupt and beside a running controller. Let a restore finish first.",
    )
    .argument("[pool]", "NAME or NAMESPACE/NAME (default: every pool in the namespace)")
    .option("--dry-run", "say what would be done, and write nothing")
    .option("--accept-loss", "rebuild a block even if some of its holders cannot be known")
    .option("--release", "the pool is gone for good: move its claims to the network's other pools")
    .addHelpText("after", examples("repair -A --dry-run", "repair default/lab", "repair default/old --release"))
    .action(running(() => import("./repair/run.js")));

export function rolloutCommand(): Command {
  const target = "daemonset/NAME or staticpodset/NAME";
  const command = new Command("rollout").description("show and steer rollouts of DaemonSets and static pods");
  command
    .command("status")
    .description("list the rollouts, or one rollout's nodes. Exits 1 if one cannot go on")
    .argument("[rollout]", target)
    .action(running(() => import("./rollout/status.js")));
  command
    .command("approve")
    .description("let nodes of a Manual rollout take a revision")
    .argument("<rollout>", target)
    .argument("<revision>", "as status shows it")
    .argument("[nodes...]", "the nodes to add to those approved")
    .option("-l, --selector <labels>", "the nodes that have these labels now")
    .option("--all", "every node")
    .addHelpText("after", examples("rollout approve ds/till 6d4b75cb6d -l berth.dev/site=shop-1"))
    .action(running(() => import("./rollout/approve.js")));
  command
    .command("retry")
    .description("resume a halted rollout, by trying again where it failed")
    .argument("<rollout>", "staticpodset/NAME")
    .action(running(() => import("./rollout/retry.js")));
  return command;
}

export function fleetCommand(): Command {
  const command = new Command("fleet")
    .description("list the clusters that report to a hub, or read their logs")
    .action(running(() => import("./fleet/list.js")));
  const file = (flag: string, help: string, env: string) => new Option(flag, help).env(env).makeOptionMandatory();
  command
    .command("logs")
    .description("print a pod's log, through its cluster's log server")
    .argument("<cluster>", "as the hub lists it")
    .argument("<pod>", "NAMESPACE/NAME, or NAME in the namespace of -n, else in default")
    .addOption(file("--cert <file>", "your certificate, from the ClusterInfo's loggingCA", "BERTH_FLEET_CERT"))
    .addOption(file("--key <file>", "its key", "BERTH_FLEET_KEY"))
    .option("-c, --container <name>", "needed if the pod has several")
    .option("-f, --follow", "go on printing as the container writes")
    .option("-p, --previous", "the log of the container's previous run")
    .option("--timestamps", "begin each line with its time")
    .option("--tail <lines>", "only the last lines", parseTail)
    .option("--since <duration>", "only lines newer than this, such as 5m", parseSince)
    .option("--address <host:port>", "dial this, such as a tunnel's end, and not the reported endpoint", parseAddress)
    .addHelpText("after", examples("fleet logs shop-1 kube-system/coredns-0 -f --cert reader.crt --key reader.key"))
    .action(running(() => import("./fleet/logs.js")));
  return command;
}
