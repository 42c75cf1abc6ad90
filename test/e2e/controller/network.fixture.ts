import { expect } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool, NodeState } from "#api/kinds";
import { AGENT_LEASE_LABEL, agentLeaseRef } from "#api/names";
import { findCondition } from "#kube/conditions";
import { Lease, microTime, Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { claim, mac, pool } from "../../harness/objects.js";

export const ip = (host) => `10.20.0.${host}`;
export const range = (first, last = first) => ({ start: ip(first), end: ip(last) });

let count = 0;

/** The network `lab` in a namespace of its own, so that tests can share a controller. */
export async function newNetwork(cluster) {
  const namespace = `test-${++count}`;
  await cluster.addNamespace(namespace);
  const key = (name) => (name.includes("/") ? name : `${namespace}/${name}`);
  const networkName = key("lab");

  /** Waits until the object's condition is about its present spec and has this reason. */
  const settled = (kind, name, type, reason, message = "") =>
    eventually(async () => {
      const object = await cluster.get(kind, key(name));
      expect(findCondition(object, type)).toMatchObject({
        reason,
        observedGeneration: object.metadata.generation,
        message: expect.stringMatching(message),
      });
      return object;
    });

  const network = {
    namespace,
    key,
    pool: (config, spec, name = "lab") => cluster.apply(pool(key(name), config, { networkName, ...spec })),
    /** A NIC is a guest's number, or fields with that number as `n`. */
    claim: (name, ...nics) =>
      cluster.apply(
        claim(
          key(name),
          ...nics
            .map((nic) => (typeof nic === "number" ? { n: nic } : nic))
            .map(({ n, ...nic }) => ({ networkName, macAddress: n && mac(n), ...nic })),
        ),
      ),
    /** Gives the address of each NIC, once the claim's condition has this reason. */
    async addresses(name, reason = "Allocated", message) {
      const { status } = await settled(Claim, name, "Allocated", reason, message);
      return status.networkConfigs.map(({ allocatedIPAddress }) => allocatedIPAddress);
    },
    async gets(name, nic, reason, message) {
      await network.claim(name, nic);
      return (await network.addresses(name, reason, message))[0];
    },
    ready: (reason, message, name = "lab") => settled(IPPool, name, "Ready", reason, message),
    served: (reason, message, name = "lab") => settled(IPPool, name, "Served", reason, message),
    status: (wanted, name = "lab") =>
      eventually(async () => expect((await cluster.get(IPPool, key(name))).status).toMatchObject(wanted)),
    list: (kind) => cluster.client.list(kind, { namespace }),
    entries: async () => Object.assign({}, ...(await network.list(IPBlock)).map(({ spec }) => spec.entries)),
    entry: (address, wanted) =>
      eventually(async () => {
        const entry = (await network.entries())[address];
        expect(entry).toMatchObject(wanted);
        return entry;
      }),
    /** Waits until a node is told this about the pool, or with `undefined` nothing. */
    told: (node, wanted, name = "lab") =>
      eventually(async () => {
        const told = (await cluster.get(NodeState, node)).spec.pools.find((served) => served.name === key(name));
        expect(told).toEqual(wanted && expect.objectContaining(wanted));
      }),
  };
  return network;
}

export const RELEASED = { releasedAt: expect.any(String) };

/** Writes what a node's kubelet and agent would: its Node, the state of its port on br0, and a Lease. */
export async function reportNode(cluster, name, { labels, port = { ready: true }, alive = true } = {}) {
  const { client } = cluster;
  await client.apply(Node, { metadata: { name, labels } });
  const status = { segments: [{ interface: "br0", ...port }] };
  await eventually(() => client.patch(NodeState, { name }, { status }, { subresource: "status" }));
  await client.apply(Lease, {
    metadata: { ...agentLeaseRef(name, BERTH_NAMESPACE), labels: { [AGENT_LEASE_LABEL]: "" } },
    spec: { holderIdentity: alive ? name : "", leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) },
  });
}
