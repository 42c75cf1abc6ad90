import type { HostIdentity, ProviderIDSource } from "#api/kinds";
import { isUuid, placeholderUuidIn, swapByteOrder, uuidOf } from "./uuid.js";

/** From the `v1` keys of cloud-init's instance-data.json. */
export interface InstanceData {
  cloudName?: string;
  instanceID?: string;
  zone?: string;
}

/** Either `providerID` or `problem`. A problem with no source means that there was nothing to try. */
export interface Finding {
  providerID?: string;
  source?: ProviderIDSource;
  problem?: string;
}

const USE_TEMPLATE = "give the agent a --provider-id-template";

/** The ID that this platform's own cloud controller would give the host. */
export function detectProviderID(host: HostIdentity, instance: InstanceData): Finding {
  const found = fromCloudInit(instance) ?? fromDmi(host);
  if (!found) return { problem: `The host is on no platform that berth knows. For an ID, ${USE_TEMPLATE}.` };
  const placeholder = placeholderUuidIn(found.providerID ?? "");
  if (!placeholder) return found;
  const problem = `The UUID ${placeholder} is a placeholder that many machines share. Correct it, or ${USE_TEMPLATE}.`;
  return { source: found.source, problem };
}

function fromCloudInit({ cloudName, instanceID = "", zone = "" }: InstanceData): Finding | undefined {
  const source = "CloudInit";
  if (cloudName === "aws" && /^i-[0-9a-f]{8,17}$/.test(instanceID) && /^[-a-z0-9]+$/.test(zone))
    return { source, providerID: `aws:///${zone}/${instanceID}` };
  if (cloudName === "openstack" && isUuid(instanceID))
    return { source, providerID: `openstack:///${instanceID.toLowerCase()}` };
  if (cloudName === "hetzner" && /^[1-9]\d*$/.test(instanceID)) return { source, providerID: `hcloud://${instanceID}` };
  return undefined;
}

function fromDmi({ vendor, product, serial = "", systemUUID = "" }: HostIdentity): Finding | undefined {
  const source = "DMI";
  const lacks = (what: string): Finding => ({ source, problem: `${what}. Let the agent read it, or ${USE_TEMPLATE}.` });
  if (vendor === "Amazon EC2")
    return lacks("An AWS ID needs the zone, from /run/cloud-init/instance-data.json under --host-root");
  if (product === "OpenStack Nova" || product === "OpenStack Compute") {
    if (isUuid(systemUUID)) return { source, providerID: `openstack:///${systemUUID}` };
    return lacks("An OpenStack ID needs the UUID in /sys/class/dmi/id/product_uuid");
  }
  // A dedicated server's serial is no cloud server's ID.
  if (vendor === "Hetzner" && (product ?? "vServer") === "vServer") {
    if (/^[1-9]\d*$/.test(serial)) return { source, providerID: `hcloud://${serial}` };
    return lacks("A Hetzner ID needs the number in /sys/class/dmi/id/product_serial");
  }
  if (vendor?.startsWith("VMware")) {
    // The serial has the bytes in vSphere's order, whatever the virtual hardware's version.
    const hex = /^VMware([0-9a-f]{32})$/i.exec(serial.replace(/[ -]/g, ""))?.[1];
    if (hex) return { source, providerID: `vsphere://${uuidOf(hex)}` };
    if (isUuid(systemUUID)) return { source, providerID: `vsphere://${swapByteOrder(systemUUID)}` };
    return lacks("A vSphere ID needs the UUID in /sys/class/dmi/id/product_serial");
  }
  return undefined;
}
