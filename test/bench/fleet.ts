import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { MANAGED_LABEL } from "#kubevirt/annotations";
import { mac } from "../harness/objects.js";

/** As many requests at once as the controller has status writers. */
export const CONCURRENCY = { concurrency: 16 };
export const PATIENT = { timeoutMs: 1_800_000, intervalMs: 100 };

export const numbers = (count: number, from = 0): number[] => Array.from({ length: count }, (_, n) => from + n);

/** Scattered, so that nothing gains from MACs or names being in order. */
export const macTailOf = (n: number): number => Math.imul(n, 0x9e3779b1) & 0xffffff;
export const macOf = (n: number): string => mac(macTailOf(n));
export const nameOf = (n: number): string => `${["web", "postgres-replica", "ci", "build-runner-large"][n % 4]}-${n}`;

/** The claim that the controller would make for `realisticVm(n)`. */
export const claimOf = (n: number): Claim => ({
  metadata: { namespace: "default", name: nameOf(n), labels: { [MANAGED_LABEL]: "true" } },
  spec: {
    vmName: nameOf(n),
    networkConfigs: [{ networkName: "default/lab", macAddress: macOf(n), interfaceName: "nic-1" }],
  },
});

/** About 4 KiB of JSON before the API server's own fields, like a VM from Harvester's UI. */
export function realisticVm(n: number) {
  const name = nameOf(n);
  const disks = ["root", "data", "cloudinit"];
  const volumeClaims = disks.map((disk) => ({
    metadata: { name: `${name}-${disk}`, annotations: { "harvesterhci.io/imageId": "default/image-q7x2m" } },
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "40Gi" } }, volumeMode: "Block" },
  }));
  const spec = {
    domain: {
      cpu: { cores: 2, sockets: 1, threads: 1 },
      resources: { limits: { cpu: "2", memory: "4Gi" }, requests: { cpu: "125m", memory: "2730Mi" } },
      devices: {
        disks: disks.map((disk) => ({ name: disk, disk: { bus: "virtio" } })),
        interfaces: [{ name: "nic-1", macAddress: macOf(n), model: "virtio", bridge: {} }],
      },
    },
    networks: [{ name: "nic-1", multus: { networkName: "default/lab" } }],
    volumes: [
      ...disks.slice(0, 2).map((disk) => ({ name: disk, persistentVolumeClaim: { claimName: `${name}-${disk}` } })),
      {
        name: "cloudinit",
        cloudInitNoCloud: { userData: `#cloud-config\n${`runcmd: [echo ${name}]\n`.padEnd(50).repeat(48)}` },
      },
    ],
  };
  const annotations = { "harvesterhci.io/volumeClaimTemplates": JSON.stringify(volumeClaims) };
  return { metadata: { namespace: "default", name, annotations }, spec: { runStrategy: "Always", template: { spec } } };
}
