import { createHash } from "node:crypto";
import { type Address, formatAddress } from "#ipam/address";
import { parseKey, type Ref } from "#kube/object";

/** On an IPBlock: its network, as `networkLabel` writes it. */
export const NETWORK_LABEL = "berth.dev/network";
/** On an IPPool: the blocks that its addresses are in. */
export const BLOCKS_ANNOTATION = "berth.dev/blocks";
/** On an IPPool: the kinds of claim that have had entries in those blocks. */
export const HOLDERS_ANNOTATION = "berth.dev/holders";
/** On an IPPool: "true" lets it be deleted while it is in use. */
export const ALLOW_DELETION_ANNOTATION = "berth.dev/allow-deletion";
/** On the Lease of an agent, whose holder is its node's name while it runs and empty after a clean stop. */
export const AGENT_LEASE_LABEL = "berth.dev/agent";
export const AGENT_LEASE_SECONDS = 30;
/** The Lease that the leading controller holds. */
export const LEADER_LEASE = "berth-controller";
/** In a NodeState, the interface of a pool that has none of its own, and is served on the agent's `--nic`. */
export const AGENT_NIC = "";

export const digest = (text: string, length = 12): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

/** `text`, or past `maxLength` its beginning and a hash of the whole. */
export function shorten(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 13).replace(/[-.]+$/, "")}-${digest(text)}`;
}

/** A label value cannot hold a slash, and a namespace cannot hold a dot. */
export const networkLabel = (network: string): string => shorten(network.replace("/", "."), 63);

export function blockRef(network: string, base: Address): Ref {
  const { namespace, name } = parseKey(network);
  return { namespace, name: `${shorten(name, 230)}-${formatAddress(base).replaceAll(".", "-")}` };
}

/** An agent's Lease has its node's name, in berth's namespace. A prefix would stop a long name from fitting. */
export const agentLeaseRef = (node: string, namespace: string): Ref => ({ namespace, name: node });

/** The NodeState condition with the controller's verdict on the node's provider ID. */
export const PROVIDER_ID_CONDITION = "ProviderID";
export const MAX_PROVIDER_ID = 512;
/** Limits on each text and each list in a NodeState's `status.identity`. */
export const MAX_IDENTITY_TEXT = 256;
export const MAX_INTERFACES = 32;
/** How many silent nodes one agent listens for. */
export const MAX_NEIGHBOURS = 256;
