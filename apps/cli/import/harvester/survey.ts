import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import type { Client } from "#kube/client";
import { someOf } from "#kube/conditions";
import { isNotFound } from "#kube/errors";
import { keyOf, type Kind, type KubeObject } from "#kube/object";
import { Pod } from "#kube/pods";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { type Machine, readMachine } from "#kubevirt/machine";
import { Failure } from "../../failure.js";
import { progress } from "../../output.js";
import { HarvesterClaim, HarvesterPool } from "./kinds.js";

const HARVESTER_PODS = [
  "app.kubernetes.io/name=harvester-vm-dhcp-controller",
  "network.harvesterhci.io/vm-dhcp-controller=agent",
];

export interface Survey {
  sourcePools: HarvesterPool[];
  sourceClaims: HarvesterClaim[];
  pools: IPPool[];
  claims: Map<string, Claim>;
  machine(key: string): Machine | undefined;
}

/** Reads both installations and the VMs. */
export async function survey(client: Client): Promise<Survey> {
  const pools = await client.list(IPPool);
  const claims = await readAll(client, Claim, (claim) => claim);
  const sourceClaims = await readAll(client, HarvesterClaim).catch(notInstalled);
  // After the claims, so that it has every address that they show.
  const sourcePools = await readAll(client, HarvesterPool).catch(notInstalled);
  const vms = await readAll(client, VirtualMachine).catch(noKubeVirt);
  const instances = await readAll(client, VirtualMachineInstance).catch(noKubeVirt);
  return {
    sourcePools: [...sourcePools.values()],
    sourceClaims: [...sourceClaims.values()],
    pools,
    claims,
    machine: (key) =>
      vms?.has(key) || instances?.has(key) ? readMachine(vms?.get(key), instances?.get(key)) : undefined,
  };
}

async function readAll<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  keep = (object: T) => kind.trim?.(object) ?? object,
): Promise<Map<string, T>> {
  const all = new Map<string, T>();
  for await (const { items } of client.pages(kind)) {
    for (const object of items) all.set(keyOf(object.metadata), keep(object));
    progress(`Reading ${kind.plural}`, all.size);
  }
  return all;
}

function notInstalled(error: unknown): never {
  if (!isNotFound(error)) throw error;
  throw new Failure("this cluster has no CRDs of vm-dhcp-controller", "Check --kubeconfig and --context.");
}

function noKubeVirt(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

/** Throws while Harvester can still allocate, or answer from a serverIP. */
export async function requireStopped(client: Client): Promise<void> {
  const lists = await Promise.all(HARVESTER_PODS.map((labelSelector) => client.list(Pod, { labelSelector })));
  const running = lists.flat().filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed");
  if (running.length === 0) return;
  throw new Failure(
    `vm-dhcp-controller still runs: ${someOf(running.map(({ metadata }) => keyOf(metadata)))}`,
    `Scale its controller to 0, then delete the pods labelled ${HARVESTER_PODS[1]}, and wait until they are gone.`,
  );
}
