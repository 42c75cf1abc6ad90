import type { ServedPool } from "#api/kinds";
import type { Problem } from "#ipam/pool";
import { type Kind, type KubeObject, keyOf } from "#kube/object";

export interface NetworkAttachmentDefinition extends KubeObject {
  spec?: { config?: string };
}

export const NetworkAttachmentDefinition: Kind<NetworkAttachmentDefinition> = {
  apiVersion: "k8s.cni.cncf.io/v1",
  kind: "NetworkAttachmentDefinition",
  plural: "network-attachment-definitions",
  namespaced: true,
  trim: ({ metadata: { name, namespace, uid, resourceVersion }, spec }) => ({
    metadata: { name, namespace, uid, resourceVersion },
    spec,
  }),
};

export type Segment = Pick<ServedPool, "interface" | "vlan">;

/** With a segment, the problem is only a warning. */
export type Resolution = { segment: Segment; problem?: Problem } | { segment?: undefined; problem: Problem };

interface Plugin {
  type?: unknown;
  bridge?: unknown;
  master?: unknown;
  mode?: unknown;
  vlan?: unknown;
  linkInContainer?: unknown;
  ipam?: { type?: unknown };
}

const SUPPORTED = ["bridge", "cnv-bridge", "macvlan"];
const BY_HAND = "or name the host's interface in the pool's spec.interface.";

/** Where a pool is served: on the interface that it names, else on that of its network's attachment. */
export function segmentOf(
  spec: { interface?: string; vlan?: number },
  network: string,
  attachment: NetworkAttachmentDefinition | undefined,
): Resolution {
  if (spec.interface) return { segment: { interface: spec.interface, vlan: spec.vlan || undefined } };
  if (attachment) return readAttachment(attachment);
  return {
    problem: {
      reason: "AttachmentMissing",
      message: `There is no NetworkAttachmentDefinition ${network}. Create it, ${BY_HAND}`,
    },
  };
}

function readAttachment({ metadata, spec }: NetworkAttachmentDefinition): Resolution {
  const refuse = (reason: string, cause: string): Resolution => ({
    problem: { reason, message: `NetworkAttachmentDefinition ${keyOf(metadata)} ${cause}, ${BY_HAND}` },
  });
  if (!spec?.config?.trim())
    return refuse(
      "AttachmentInvalid",
      "has no spec.config, so its settings are in a file on the nodes. Put them in spec.config",
    );
  let plugins: Plugin[];
  try {
    const config = JSON.parse(spec.config.trim()) as Plugin & { plugins?: Plugin[] };
    plugins = (config.plugins ?? [config]).map((plugin) => ({ ...plugin }));
  } catch {
    return refuse("AttachmentInvalid", "has a spec.config that is not a CNI configuration in JSON. Correct it");
  }

  const plugin = plugins.find(({ type }) => SUPPORTED.includes(String(type)));
  if (!plugin)
    return refuse(
      "UnsupportedAttachment",
      `has the type ${JSON.stringify(plugins[0]?.type ?? "")}, and berth reads only ${SUPPORTED.join(", ")}. Use one of those`,
    );
  const macvlan = plugin.type === "macvlan";
  if (macvlan && plugin.mode && plugin.mode !== "bridge") {
    return refuse(
      "UnsupportedAttachment",
      `is a macvlan in mode ${JSON.stringify(plugin.mode)}, where guests cannot hear their own node. Use mode bridge`,
    );
  }
  if (macvlan && (!plugin.master || plugin.linkInContainer))
    return refuse("UnsupportedAttachment", "is a macvlan with no master on the host. Set master");

  // cni0 is the bridge plugin's own default.
  const name = macvlan ? plugin.master : plugin.bridge || "cni0";
  if (typeof name !== "string" || !/^[^/:\s]{1,15}$/.test(name))
    return refuse("AttachmentInvalid", `names ${JSON.stringify(name)}, which cannot be a Linux interface. Correct it`);
  const vlan = macvlan ? 0 : Number(plugin.vlan ?? 0);
  if (!Number.isInteger(vlan) || vlan < 0 || vlan > 4094)
    return refuse(
      "AttachmentInvalid",
      `has the vlan ${JSON.stringify(plugin.vlan)}, which is not from 0 to 4094. Correct it`,
    );

  const segment = { interface: name, vlan: vlan || undefined };
  if (!plugin.ipam?.type) return { segment };
  const message = `NetworkAttachmentDefinition ${keyOf(metadata)} has its own ipam (${JSON.stringify(plugin.ipam.type)}), so KubeVirt answers its VMs before berth can. Remove that ipam.`;
  return { segment, problem: { reason: "AttachmentHasIPAM", message } };
}
