import { type Command, Option } from "commander";
import type { Client } from "#kube/client";

/** kubectl's flags. They belong to the root command, so they are read before or after a subcommand. */
export interface CommonFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  output?: "json" | "yaml";
}

export interface Cluster {
  client: Client;
  /** From -n, else the context's. */
  namespace: string;
  /** Where to list: `namespace`, or undefined under -A. */
  scope: string | undefined;
}

export function addCommonFlags(program: Command): Command {
  return program
    .option("-n, --namespace <name>", "the namespace (default: the context's)")
    .option("-A, --all-namespaces", "look in every namespace")
    .addOption(new Option("-o, --output <format>", "print data for programs").choices(["json", "yaml"]))
    .option("--kubeconfig <file>", "the kubeconfig (default: $KUBECONFIG, else ~/.kube/config)")
    .option("--context <name>", "the kubeconfig's context (default: the current one)");
}

/** Reads the kubeconfig, and sends nothing yet. In an action, the flags are `command.optsWithGlobals()`. */
export async function connect(flags: CommonFlags): Promise<Cluster> {
  // Loaded late, so that --help need not wait for them.
  const [{ Client }, { Connection }] = await Promise.all([import("#kube/client"), import("#kube/connection")]);
  const connection = Connection.load({ kubeconfig: flags.kubeconfig, kubecontext: flags.context });
  const namespace = flags.namespace || connection.namespace;
  return {
    client: new Client(connection, { name: "berth" }),
    namespace,
    scope: flags.allNamespaces ? undefined : namespace,
  };
}
