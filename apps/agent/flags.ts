import { hostname } from "node:os";
import { checkTemplate } from "#identity/template";
import { qualify } from "#kube/object";
import { daemonFlags } from "#runtime/daemon";
import { type Flag, oneOf, optionalFlag, presetFlag, switchFlag, type Values } from "#runtime/flags";

const nodeName: Flag<string> = {
  value: "name",
  help: "The Node that this agent runs on (default: the host name)",
  parse(text = hostname()) {
    // As the kubelet does with a host name.
    const name = text.trim().toLowerCase();
    if (/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/.test(name)) return name;
    throw new Error(`"${text}" is not a Node's name`);
  },
};

function parsePoolRefs(text: string): string[] {
  const refs = text.split(",").map((ref) => ref.trim());
  const bad = refs.find((ref) => !/^([a-z0-9][-a-z0-9]{0,62}\/)?[a-z0-9][-.a-z0-9]{0,252}$/.test(ref));
  if (bad !== undefined) throw new Error(`${JSON.stringify(bad)} is not an IPPool's namespace/name`);
  return [...new Set(refs.map((ref) => qualify(ref)))].sort();
}

function parseInterface(text: string): string {
  if (/^[^/:\s]{1,15}$/.test(text)) return text;
  throw new Error(`${JSON.stringify(text)} is not an interface's name: at most 15 characters, without spaces, / or :`);
}

const flags = {
  nodeName,
  stateDir: presetFlag("folder", "Where to keep what is needed to serve with no API server", "/var/lib/berth"),
  hostRoot: presetFlag("folder", "Where the host's /etc/machine-id and /run/cloud-init are mounted", "/"),
  providerIdTemplate: optionalFlag(
    "template",
    "This Node's provider ID, such as metal://rack1/{nodeName}. Also takes {systemUUID}, {serial} and {machineID}",
    checkTemplate,
  ),
  staticPodDir: optionalFlag("folder", "The kubelet's staticPodPath. Without it, the agent installs no StaticPodSet"),
  ippoolRef: optionalFlag("namespace/name", "Serve or check only this IPPool, or several with commas", parsePoolRefs),
  nic: optionalFlag("interface", "Use this interface in place of each pool's own", parseInterface),
  dryRun: switchFlag("Check this node once, answer no client, and exit: 0 if all is well, 1 on findings, 2 if unable"),
  output: optionalFlag("format", "The dry run's report: text (the default) or json", oneOf(["text", "json"])),
  ...daemonFlags(9471),
};

export type AgentOptions = Values<typeof flags>;

export const commandLine = {
  name: "berth-agent",
  description: "Answers DHCP and ARP on this node's networks, from the controller's ledger.",
  flags,
  check: ({ dryRun, output }: Partial<AgentOptions>) =>
    output && dryRun === false ? ["--output: needs --dry-run"] : [],
};
