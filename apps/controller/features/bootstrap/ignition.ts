import type { Provisioner } from "#api/bootstrap-kinds";
import { Blocked } from "./blocked.js";
import { assertDistinct, type Plan } from "./plan.js";
import { script } from "./shell.js";
import { parseMapping } from "./user-yaml.js";

/** The Ignition specification that each Butane variant and version stands for. */
const SPECIFICATIONS = new Map([
  ["fcos 1.0.0", "3.0.0"],
  ["fcos 1.1.0", "3.1.0"],
  ["fcos 1.2.0", "3.2.0"],
  ["fcos 1.3.0", "3.2.0"],
  ["fcos 1.4.0", "3.3.0"],
  ["fcos 1.5.0", "3.4.0"],
  ["fcos 1.6.0", "3.5.0"],
  ["flatcar 1.0.0", "3.3.0"],
  ["flatcar 1.1.0", "3.4.0"],
]);
const BUTANE_ONLY =
  /^(local|trees|boot_device|grub|openshift|with_mount_unit|contents_local|ssh_authorized_keys_local)$/;

const SCRIPT = "/etc/berth/bootstrap.sh";
const DONE = "/etc/berth/bootstrapped";
const UNIT = `[Unit]
Description=Install and start k0s
Wants=network-online.target
After=network-online.target
ConditionPathExists=!${DONE}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh ${SCRIPT}
ExecStartPost=/bin/touch ${DONE}

[Install]
WantedBy=multi-user.target
`;

const dataUrl = (content: Buffer | string) => `data:;base64,${Buffer.from(content).toString("base64")}`;

function specificationOf(settings: Provisioner["ignition"]): string {
  const version = settings ? SPECIFICATIONS.get(`${settings.variant} ${settings.version}`) : "3.2.0";
  if (version) return version;
  const known = [...SPECIFICATIONS.keys()].join(", ");
  throw new Blocked(`spec.provisioner.ignition: variant and version must be one of ${known}.`);
}

/** Butane without its shorthands is Ignition in snake case, with inline contents. */
function fromButane(value: unknown, field: string): unknown {
  if (Array.isArray(value)) return value.map((item) => fromButane(item, field));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, inner]) => {
    if (BUTANE_ONLY.test(key)) throw new Blocked(`${field} uses ${key}. Run butane on it, and give the JSON.`);
    if (key === "inline") {
      if (typeof inner !== "string") throw new Blocked(`${field} has an inline value that is not text. Quote it.`);
      return ["source", dataUrl(inner)];
    }
    if (key === "mode") return [key, Number(inner)];
    const name = key.replace(/_mib$/, "MiB").replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    return [name, fromButane(inner, field)];
  });
  return Object.fromEntries(entries);
}

function childConfig(text: string, field: string, version: string): { source: string } {
  // YAML 1.1 reads 0644 as octal, as Butane does.
  const given = parseMapping(text, field, { version: "1.1", logLevel: "error" }).toJS() as Record<string, unknown>;
  const ownVersion = (given.ignition as { version?: unknown } | null | undefined)?.version;
  if (ownVersion !== undefined) {
    if (typeof ownVersion !== "string" || !ownVersion.startsWith("3."))
      throw new Blocked(`${field} must follow version 3 of Ignition's specification.`);
    return { source: dataUrl(text.trim()) };
  }
  const { variant: _variant, version: _version, ...butane } = given;
  const config = fromButane(butane, field) as { ignition?: object };
  if (Object.keys(config).some((key) => !/^(ignition|storage|systemd|passwd|kernelArguments)$/.test(key)))
    throw new Blocked(`${field} takes only the sections ignition, storage, systemd, passwd and kernel_arguments.`);
  return { source: dataUrl(JSON.stringify({ ...config, ignition: { ...config.ignition, version } })) };
}

/** Ignition runs no commands, so a unit runs them at the first boot. */
export function ignition({ files, steps }: Plan, settings: Provisioner["ignition"], customText?: string): string {
  const version = specificationOf(settings);
  const merge = Object.entries({
    "ignition.additionalConfig": settings?.additionalConfig,
    customUserDataRef: customText,
  }).flatMap(([field, text]) => (text ? [childConfig(text, `spec.provisioner.${field}`, version)] : []));
  const all = [...files, { path: SCRIPT, mode: 0o700, content: script(steps) }];
  assertDistinct(all.map(({ path }) => path));
  return JSON.stringify({
    ignition: { version, config: merge.length > 0 ? { merge } : undefined },
    storage: {
      files: all.map(({ path, mode, content }) => ({
        path,
        mode,
        overwrite: true,
        contents: { source: dataUrl(content) },
      })),
    },
    systemd: { units: [{ name: "berth-bootstrap.service", enabled: true, contents: UNIT }] },
  });
}
