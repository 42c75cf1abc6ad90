/** Followed by a NIC's name. The first that is set counts. */
export const STATIC_IP_PREFIXES = ["static-ip.berth.dev/", "static-ip.harvesterhci.io/"];
export const HOSTNAME = "berth.dev/hostname";
/** "true" for the whole VM, or NIC names between commas. */
export const IGNORE = "berth.dev/ignore";
/** A JSON object from NIC names to MACs. */
export const HARVESTER_MACS = "harvesterhci.io/mac-address";

/** On a claim that the controller keeps in step with the VM of the same name, and deletes after it. */
export const MANAGED_LABEL = "berth.dev/kubevirt";
/** On such a claim: the NICs whose `ipAddress` came from the VM. Any other was put there by hand, and stays. */
export const STATIC_NICS = "berth.dev/static-nics";

export const isRead = (key: string) =>
  [HOSTNAME, IGNORE, HARVESTER_MACS].includes(key) || STATIC_IP_PREFIXES.some((prefix) => key.startsWith(prefix));
