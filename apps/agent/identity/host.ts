import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { HostIdentity } from "#api/kinds";
import { MAX_IDENTITY_TEXT } from "#api/names";
import { detectProviderID, type Finding, type InstanceData } from "#identity/platforms";
import { fillTemplate } from "#identity/template";
import { listAddresses, listLinks } from "#link/links";
import { ownInterfaces } from "./interfaces.js";

export interface IdentityOptions {
  nodeName: string;
  hostRoot: string;
  providerIdTemplate?: string;
}

/** Who this host is. It reads files and the kernel's list of interfaces, and sends nothing. */
export function identifyHost(options: IdentityOptions): { identity: HostIdentity } & Finding {
  const { nodeName, hostRoot, providerIdTemplate } = options;
  // A pod's own /sys already shows the host's hardware.
  const sys = existsSync(join(hostRoot, "sys")) ? join(hostRoot, "sys") : "/sys";
  const dmi = (name: string) => readValue(join(sys, "class/dmi/id", name));
  // SR-IOV functions leave the host's list whenever a pod takes one.
  const links = listLinks().filter(
    ({ name, kind }) => kind || !existsSync(join(sys, "class/net", name, "device/physfn")),
  );
  const identity = {
    systemUUID: dmi("product_uuid")?.toLowerCase(),
    machineID: readValue(join(hostRoot, "etc/machine-id")),
    vendor: dmi("sys_vendor"),
    product: dmi("product_name"),
    serial: dmi("product_serial"),
    ...ownInterfaces(links, listAddresses()),
  };
  if (providerIdTemplate)
    return { identity, source: "Template", ...fillTemplate(providerIdTemplate, { ...identity, nodeName }) };
  return { identity, ...detectProviderID(identity, readInstanceData(hostRoot)) };
}

/** A value that is too long counts as missing, since a part of it might be another machine's too. */
function clean(value: unknown): string | undefined {
  const text = typeof value === "string" ? value.replace(/\p{Cc}/gu, "").trim() : "";
  return text && text.length <= MAX_IDENTITY_TEXT ? text : undefined;
}

function readValue(file: string): string | undefined {
  try {
    return clean(readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}

function readInstanceData(hostRoot: string): InstanceData {
  try {
    const text = readFileSync(join(hostRoot, "run/cloud-init/instance-data.json"), "utf8");
    const { v1 } = JSON.parse(text) as { v1: Record<string, unknown> };
    return { cloudName: clean(v1.cloud_name), instanceID: clean(v1.instance_id), zone: clean(v1.availability_zone) };
  } catch {
    return {};
  }
}
