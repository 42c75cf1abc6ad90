import { Machine } from "#capi/kinds";
import type { Context } from "#runtime/feature";
import { Blocked, waiting } from "./blocked.js";
import { certificateFiles, clusterCa } from "./certificates.js";
import { cloudConfig } from "./cloud-config.js";
import { contentsOf } from "./contents.js";
import { isFirst, joinServer, peersOf } from "./control-plane.js";
import { ignition } from "./ignition.js";
import { joinPort } from "./k0s-config.js";
import { type Setup, plan } from "./plan.js";
import { isInitialized, type Subject } from "./subject.js";
import { joinToken, serverUrl } from "./token.js";

/** A Secret holds 1 MiB in all. */
const MAX_BYTES = 1_000_000;

type Access = Pick<Setup, "files" | "joinToken">;

/** What lets a machine into its cluster: a join token, or for the first controller the certificates. */
async function accessFor(
  context: Context,
  subject: Subject,
  host: string,
  port: number,
  token: string,
): Promise<Access> {
  const { client } = context;
  const { role, cluster, machine, config } = subject;
  if (role === "worker") {
    if (!isInitialized(cluster)) throw waiting("Waiting for the Cluster's condition ControlPlaneInitialized.");
    return { files: [], joinToken: joinToken(role, token, serverUrl(host, port), await clusterCa(client, cluster)) };
  }
  if (!machine) throw new Blocked("A MachinePool cannot hold controllers. Give each a Machine.");
  const machines = context.cache(Machine);
  const peers = peersOf(machine, machines.values());
  if (await isFirst(client, cluster, machine, peers, machines.kind))
    return { files: await certificateFiles(client, cluster) };
  const ca = await clusterCa(client, cluster);
  const server = await joinServer(host, joinPort(config.spec?.k0s), ca, peers);
  return { files: [], joinToken: joinToken(role, token, server, ca) };
}

/** The keys of a config's Secret. `token` is among them only if the data uses it. */
export async function render(context: Context, subject: Subject, token: string): Promise<Record<string, string>> {
  const { role, config, cluster, machine, ownerVersion } = subject;
  const { host, port } = cluster.spec?.controlPlaneEndpoint ?? {};
  if (!host || !port) throw waiting("Waiting for the Cluster's spec.controlPlaneEndpoint.");
  const access = await accessFor(context, subject, host, port, token);
  const { files, customText } = await contentsOf(context.client, config);
  const { spec = {}, metadata } = config;
  const work = plan({
    role,
    name: metadata.name,
    machine: machine?.metadata.name,
    spec,
    ownerVersion,
    endpointHost: host,
    files: [...files, ...access.files],
    joinToken: access.joinToken,
  });
  const format = spec.provisioner?.type ?? "cloud-config";
  const value =
    format === "ignition" ? ignition(work, spec.provisioner?.ignition, customText) : cloudConfig(work, customText);
  const bytes = Buffer.byteLength(value);
  if (bytes > MAX_BYTES)
    throw new Blocked(`The data would be ${bytes} bytes, and the limit is ${MAX_BYTES}. Download large files instead.`);
  return { value, format, ...(access.joinToken && { token }) };
}
