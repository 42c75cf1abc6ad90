import { isIPv4 } from "node:net";
import { toHostname } from "#ipam/hostname";
import { canonicalMac, isUnicast } from "#ipam/mac";
import { qualify } from "#kube/object";
import { HARVESTER_MACS, HOSTNAME, IGNORE, STATIC_IP_PREFIXES } from "./annotations.js";
import type { InstanceSpec, VirtualMachine, VirtualMachineInstance } from "./kinds.js";

/** A NIC on a Multus network. */
export interface MachineNic {
  name: string;
  network: string;
  /** Undefined until KubeVirt has chosen one. */
  mac?: string;
  ipAddress?: string;
  optedOut: boolean;
  /** What the user wrote wrong for this NIC. */
  fault?: string;
}

export interface Machine {
  nics: MachineNic[];
  hostname?: string;
  /** What the user wrote wrong for the machine as a whole. */
  faults: string[];
}

/** What a VM and its running instance, or either alone, say about addresses. */
export function readMachine(vm: VirtualMachine | undefined, vmi: VirtualMachineInstance | undefined): Machine {
  const template = vm?.spec.template;
  const { namespace } = (vm ?? vmi)?.metadata ?? {};
  const annotations = {
    ...(vm ? template?.metadata?.annotations : vmi?.metadata.annotations),
    ...vm?.metadata.annotations,
  };
  const faults: string[] = [];
  const annotatedMacs = parseMacs(annotations[HARVESTER_MACS], faults);
  const ignored = annotations[IGNORE]?.split(",").map((name) => name.trim()) ?? [];

  // A NIC taken out of the VM is in use for as long as the instance has it.
  const nics = new Map<string, MachineNic>();
  for (const { name, networkName, macAddress } of [template?.spec, vmi?.spec].flatMap(attachedNics)) {
    const network = qualify(networkName.trim(), namespace);
    if (nics.has(`${network} ${name}`)) continue;
    const moved = [...nics.values()].some((other) => other.name === name);
    const macText =
      macAddress || annotatedMacs.get(name) || vmi?.status?.interfaces?.find((shown) => shown.name === name)?.mac;
    const staticKey = STATIC_IP_PREFIXES.map((prefix) => prefix + name).find((key) => annotations[key]?.trim());
    nics.set(`${network} ${name}`, {
      name,
      network,
      optedOut: ignored.includes(name) || ignored[0]?.toLowerCase() === "true",
      // The static address is meant for the network that the NIC is moving to.
      ...(staticKey && !moved && parseStatic(staticKey, annotations[staticKey] ?? "")),
      ...(macText && parseMac(name, macText)),
    });
  }

  const names = [template?.spec, vmi?.spec]
    .flatMap((spec) => spec?.domain?.devices?.interfaces ?? [])
    .map(({ name }) => name);
  for (const [key, nic] of namedNics(annotations, ignored)) {
    if (!names.includes(nic))
      faults.push(
        `Annotation ${key}: there is no NIC ${JSON.stringify(nic)}. The NICs are ${[...new Set(names)].join(", ")}.`,
      );
  }

  const named = annotations[HOSTNAME]?.trim();
  const usable = !named || toHostname(named) === named;
  if (!usable)
    faults.push(
      `Annotation ${HOSTNAME}: ${JSON.stringify(named)} is not a host name. Use letters, digits, dashes and dots.`,
    );
  const hostname = (usable && named) || toHostname((template?.spec ?? vmi?.spec)?.hostname ?? "");
  return { nics: [...nics.values()], hostname, faults };
}

/** Each NIC name that an annotation mentions, with that annotation. */
function namedNics(annotations: Record<string, string>, ignored: string[]): [key: string, nic: string][] {
  const statics = Object.keys(annotations).filter((key) => STATIC_IP_PREFIXES.some((prefix) => key.startsWith(prefix)));
  return [
    ...statics.map((key): [string, string] => [key, key.slice(key.indexOf("/") + 1)]),
    ...ignored.filter((name) => !/^(true|false|)$/i.test(name)).map((name): [string, string] => [IGNORE, name]),
  ];
}

function attachedNics(spec: InstanceSpec | undefined) {
  return (spec?.domain?.devices?.interfaces ?? []).flatMap(({ name, macAddress, state }) => {
    const networkName = spec?.networks?.find((network) => network.name === name)?.multus?.networkName;
    return networkName && state !== "absent" ? [{ name, networkName, macAddress }] : [];
  });
}

function parseMacs(json: string | undefined, faults: string[]): Map<string, string> {
  try {
    return new Map(Object.entries(JSON.parse(json || "{}") as object).map(([name, mac]) => [name, String(mac)]));
  } catch {
    faults.push(`Annotation ${HARVESTER_MACS} is not a JSON object, such as {"default":"52:54:00:12:34:56"}.`);
    return new Map();
  }
}

function parseMac(nic: string, text: string): Pick<MachineNic, "mac" | "fault"> {
  const mac = canonicalMac(text);
  return mac && isUnicast(mac)
    ? { mac }
    : { fault: `NIC ${nic}: ${JSON.stringify(text)} is not a unicast MAC, such as 52:54:00:12:34:56.` };
}

function parseStatic(key: string, text: string): Pick<MachineNic, "ipAddress" | "fault"> {
  const ipAddress = text.trim().replace(/\/\d{1,2}$/, "");
  return isIPv4(ipAddress)
    ? { ipAddress }
    : { fault: `Annotation ${key}: ${JSON.stringify(text)} is not an IPv4 address, such as 10.20.0.5.` };
}
