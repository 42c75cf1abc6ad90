import { hostname } from "node:os";
import { checkTemplate } from "#identity/template";
import { daemonFlags } from "#runtime/daemon";
import { type Flag, optionalFlag, presetFlag, type Values } from "#runtime/flags";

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

const flags = {
  nodeName,
  stateDir: presetFlag("folder", "Where to keep what is needed to serve with no API server", "/var/lib/berth"),
  hostRoot: presetFlag("folder", "Where the host's /etc/machine-id and /run/cloud-init are mounted", "/"),
  providerIdTemplate: optionalFlag(
    "template",
    "This Node's provider ID, such as metal://rack1/{nodeName}. Also takes {systemUUID}, {serial} and {machineID}",
    checkTemplate,
  ),
  ...daemonFlags(9471),
};

export type AgentOptions = Values<typeof flags>;

export const commandLine = {
  name: "berth-agent",
  description: "Answers DHCP and ARP on this node's networks, from the controller's ledger.",
  flags,
};
