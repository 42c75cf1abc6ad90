import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { IPPool } from "#api/kinds";
import { IPAddress, IPAddressClaim } from "#capi/ipam";
import { Cluster, Machine } from "#capi/kinds";
import { Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { ServingRequest } from "../../../apps/controller/features/csr-approver/kinds.js";
import { pkcs10, SERVING_USAGES } from "../../../apps/controller/features/csr-approver/request.fixture.js";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { upstreamCrd } from "../../harness/upstream.js";
import { capiCluster, GROUP_VERSION, kubeconfigSecret, machine, setStatus, warningsOn } from "./workload.fixture.js";

const [home, work] = await Promise.all([useCluster({ audit: true }), useCluster({ audit: true, crds: false })]);
await home.apply(...[Cluster, Machine, IPAddressClaim].map((kind) => upstreamCrd(kind, { status: true })));
await home.apply(upstreamCrd(IPAddress), pool("lab"));
const controller = await home.startController({ flags: ["--no-leader-election"] });
await home.apply(capiCluster("work"), kubeconfigSecret("work", work.api));

const addNode = (name, rest = {}) => work.client.create(Node, { metadata: { name }, ...rest });
const idOf = async (name) => (await work.get(Node, name)).spec?.providerID;
const gets = (name, providerID) => expect.poll(() => idOf(name)).toBe(providerID);
const warns = (cluster, name, pattern) =>
  expect.poll(() => warningsOn(cluster, name)).toEqual([expect.stringMatching(pattern)]);

/** An IPAddressClaim, as an infrastructure provider makes it. Gives its address. */
async function claimFor(name) {
  const owner = {
    apiVersion: `infrastructure.${GROUP_VERSION}`,
    kind: "RemoteMachine",
    name: `${name}-host`,
    uid: name,
  };
  await home.client.create(IPAddressClaim, {
    metadata: { name, namespace: "default", ownerReferences: [owner] },
    spec: { poolRef: { apiGroup: "berth.dev", kind: "IPPool", name: "lab" } },
  });
  return (await eventually(() => home.get(IPAddress, name))).spec.address;
}

describe("provider IDs", () => {
  test("a Machine's ID reaches its Node, whichever comes first", async () => {
    await addNode("early");
    await home.apply(
      machine("early", "work", { providerID: "remote-machine://10.10.26.12:22" }),
      machine("late", "work", { providerID: "metal://late" }),
    );
    await gets("early", "remote-machine://10.10.26.12:22");
    await addNode("late");
    await gets("late", "metal://late");
    expect(await warningsOn(home, "early")).toEqual([]);
  });

  test("either kind of claim, or a reservation, ties a Node to its Machine", async () => {
    await home.apply(
      claim("vm-host", mac(1)),
      ...["ipam", "vm", "kept"].map((name) => machine(name, "work", { providerID: `metal://${name}` })),
    );
    await home.patch(IPPool, "lab", { spec: { ipv4Config: { reservations: [{ address: "10.20.0.99" }] } } });
    await setStatus(home, Machine, "kept", { addresses: [{ type: "InternalIP", address: "10.20.0.99" }] });
    const addresses = { ipam: await claimFor("ipam"), vm: await addressOf(home, "vm-host"), kept: "10.20.0.99" };
    for (const [name, address] of Object.entries(addresses)) {
      await addNode(`node-${name}`, { status: { addresses: [{ type: "InternalIP", address }] } });
      await gets(`node-${name}`, `metal://${name}`);
    }
  });

  test("ambiguity sets nothing and is said once, even across a restart", async () => {
    const labels = { "k0smotron.io/machine-name": "twin" };
    for (const name of ["twin-a", "twin-b"]) await addNode(name, { metadata: { name, labels } });
    await home.apply(machine("twin", "work", { providerID: "metal://twin" }));
    await warns(home, "twin", /^ProviderIDAmbiguous: .*twin-a, twin-b .*machine-name label/);
    await controller.stop();
    await controller.start().ready();
    const refused = () =>
      writesBy(home.api, controller).filter(
        (it) => it.objectRef?.resource === "events" && it.responseStatus?.code === 409,
      );
    await expect.poll(refused).toHaveLength(1);
    expect([await idOf("twin-a"), await idOf("twin-b")]).toEqual([undefined, undefined]);
    await work.delete(Node, "twin-a");
    await gets("twin-b", "metal://twin");
    expect(await warningsOn(home, "twin")).toHaveLength(1);
  });

  test("a paused Cluster, a silent one and a refused kubeconfig hold up no other", async () => {
    const silent = createServer(() => {}).listen(0, work.api.address);
    onTestFinished(() => void silent.close());
    await once(silent, "listening");
    await addNode("held");
    await addNode("mended");
    await home.apply(
      capiCluster("paused", { paused: true }),
      kubeconfigSecret("paused", work.api),
      machine("held", "paused", { providerID: "metal://held" }),
      capiCluster("silent"),
      kubeconfigSecret("silent", work.api, { port: silent.address().port }),
      ...Array.from({ length: 20 }, (_, n) => machine(`silent-${n}`, "silent", { providerID: `metal://silent-${n}` })),
      kubeconfigSecret("plugin", work.api, {}, { exec: { command: "true" } }),
    );
    await home.apply(capiCluster("plugin"), machine("mended", "plugin", { providerID: "metal://mended" }));
    await addNode("free");
    await home.apply(machine("free", "work", { providerID: "metal://free" }));
    await gets("free", "metal://free");
    await warns(home, "plugin", /^WorkloadClusterUnreachable: .*default\/plugin-kubeconfig is refused: it sets exec/);
    expect([await idOf("held"), await idOf("mended")]).toEqual([undefined, undefined]);

    await home.apply(capiCluster("paused"), kubeconfigSecret("plugin", work.api));
    await gets("held", "metal://held");
    await gets("mended", "metal://mended");
    await expect.poll(() => warningsOn(home, "silent")).toContainEqual(expect.stringContaining("timed out"));
  });

  test("a rotated Secret is followed", async () => {
    const { token } = await work.identities.serviceAccount("old", "cluster-admin");
    await home.apply(kubeconfigSecret("rotating", work.api, { token }));
    await home.apply(
      capiCluster("rotating"),
      ...["before", "after"].map((name) => machine(name, "rotating", { providerID: `metal://${name}` })),
    );
    await addNode("before");
    await gets("before", "metal://before");
    await home.apply(kubeconfigSecret("rotating", work.api));
    await work.client.request("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/old");
    await addNode("after");
    await gets("after", "metal://after");
  });
});

describe("serving certificates", () => {
  /** Asks as a kubelet would. The API server fills in the requester. */
  async function ask({ client }, name, node, altNames) {
    const { connection } = client;
    const authorize = async () => {
      const { dispatcher, headers } = await connection.authorize();
      const as = { "Impersonate-User": `system:node:${node}`, "Impersonate-Group": "system:nodes" };
      return { dispatcher, headers: { ...headers, ...as } };
    };
    const spec = {
      signerName: "kubernetes.io/kubelet-serving",
      usages: SERVING_USAGES,
      request: pkcs10(node, altNames),
    };
    await client
      .with({}, { server: connection.server, authorize })
      .create(ServingRequest, { metadata: { name }, spec });
  }
  const verdicts = async (cluster, name) =>
    ((await cluster.get(ServingRequest, name)).status?.conditions ?? []).map(({ type }) => type);
  const isApproved = (cluster, name) => expect.poll(() => verdicts(cluster, name)).toEqual(["Approved"]);

  test("at home, only an administrator's records count, and a request waits for them", async () => {
    const own = claim("node-b", mac(3));
    own.metadata.namespace = BERTH_NAMESPACE;
    await home.apply(claim("node-a", mac(2)), own);
    const tenants = await addressOf(home, "node-a");
    await ask(home, "by-tenant", "node-a", `DNS:node-a,IP:${tenants}`);
    await ask(home, "by-reservation", "node-a", "DNS:node-a,DNS:node-a.lab.example,IP:10.20.0.98");
    await ask(home, "by-claim", "node-b", `DNS:node-b,IP:${await addressOf(home, `${BERTH_NAMESPACE}/node-b`)}`);
    await ask(home, "with-uri", "node-b", "DNS:node-b,URI:spiffe://node-b");
    await isApproved(home, "by-claim");
    await warns(home, "by-reservation", /^NotOnRecord: .*IP:10.20.0.98.*hostname: node-a/);
    await warns(home, "with-uri", /^NotAServingRequest: .*neither a DNS name/);

    const reservations = [{ address: "10.20.0.98", hostname: "node-a" }];
    await home.patch(IPPool, "lab", { spec: { ipv4Config: { domainName: "lab.example", reservations } } });
    await isApproved(home, "by-reservation");
    await warns(home, "by-tenant", new RegExp(`^NotOnRecord: .*IP:${tenants}`));
    expect([await verdicts(home, "by-tenant"), await verdicts(home, "with-uri")]).toEqual([[], []]);
  });

  test("a workload cluster is left alone until it asks, and then goes by its Machines", async () => {
    await home.apply(machine("web", "work"));
    const address = await claimFor("web");
    await ask(work, "claimed", "web", `DNS:web,IP:${address}`);
    await ask(work, "reported", "web", "DNS:web,IP:fd00::7");
    const readers = work.api
      .requests()
      .filter(({ verb, objectRef }) => verb === "list" && objectRef?.resource === ServingRequest.plural);
    expect(readers).toEqual([]);

    await home.apply(capiCluster("work", {}, { "berth.dev/approve-node-certificates": "true" }));
    await isApproved(work, "claimed");
    await warns(work, "reported", /^NotOnRecord: .*"IP:fd00::7".*status.addresses/);
    expect(await verdicts(work, "reported")).toEqual([]);
    await setStatus(home, Machine, "web", { addresses: [{ type: "InternalIP", address: "fd00:0::7" }] });
    await isApproved(work, "reported");
  });
});
