import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { K0sWorkerConfig } from "#api/bootstrap-kinds";
import { Cluster, Machine } from "#capi/kinds";
import { timestamp } from "#kube/conditions";
import { Node, Secret } from "#kube/kinds";
import { ownedBy } from "#kube/object";
import { eventually } from "#sandbox/eventually";
import { capiCluster, kubeconfigSecret, machine, setStatus } from "../e2e/machines/workload.fixture.js";
import { useCluster } from "../harness/cluster.js";
import { upstreamCrd } from "../harness/upstream.js";
import { useBed } from "./bed/bed.js";
import { BUSYBOX_IMAGE } from "./bed/node-config.js";

const NAME = "worker-0";
const PROVIDER_ID = "remote-machine://10.10.26.12:22";

const [home, bed] = await Promise.all([useCluster(), useBed({ verifyKubelets: true, berthImages: false })]);
const { api } = bed.cluster;

/** What Cluster API and a k0s control plane would have done by the time that a worker is made. */
async function provisionWorker() {
  for (const role of ["system:node-bootstrapper", "system:certificates.k8s.io:certificatesigningrequests:nodeclient"])
    await bed.kubectl(
      "create",
      "clusterrolebinding",
      `k0s:${role}`,
      `--clusterrole=${role}`,
      "--group=system:bootstrappers",
    );
  const configRef = { apiGroup: "berth.dev", kind: K0sWorkerConfig.kind, name: NAME };
  await home.apply(kubeconfigSecret("work", api), {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "work-ca" },
    data: { "tls.crt": readFileSync(api.certificate, "base64") },
  });
  await home.apply(
    capiCluster("work", { controlPlaneEndpoint: { host: api.address, port: api.port } }),
    machine(NAME, "work", { version: "v1.34.1", providerID: PROVIDER_ID, bootstrap: { configRef } }),
  );
  const initialized = { type: "ControlPlaneInitialized", status: "True", reason: "Initialized", message: "" };
  await setStatus(home, Cluster, "work", {
    conditions: [{ ...initialized, lastTransitionTime: timestamp(Date.now()) }],
  });
  const ownerReferences = ownedBy(Machine, await home.get(Machine, NAME));
  await home.client.create(K0sWorkerConfig, {
    metadata: { name: NAME, namespace: "default", ownerReferences },
    spec: {},
  });
}

async function joinKubeconfig() {
  await expect.poll(async () => (await home.get(K0sWorkerConfig, NAME)).status).toMatchObject({ dataSecretName: NAME });
  const { write_files: files } = parse(atob((await home.get(Secret, NAME)).data.value));
  return gunzipSync(Buffer.from(files.find(({ path }) => path === "/etc/k0s.token").content, "base64")).toString();
}

test("a kubelet joins with a berth token, and gets its provider ID and a certificate that kubectl logs verifies", async () => {
  await home.apply(...[Cluster, Machine].map((kind) => upstreamCrd(kind, { status: true })));
  await Promise.all([home.startController(), provisionWorker()]);

  const kubeconfig = await joinKubeconfig();
  const kubelet = { config: { serverTLSBootstrap: true }, flags: ["--bootstrap-kubeconfig=/etc/kubernetes/join.conf"] };
  // The first start fails for want of the file, which can be written only to a node that has booted.
  const node = await bed.addNode(NAME, { ...kubelet, wait: false });
  node.writeFile("/etc/kubernetes/join.conf", kubeconfig);
  await node.startKubelet(kubelet);
  await bed.ready(node);
  const tokenId = parse(kubeconfig).users[0].user.token.split(".")[0];
  expect(await bed.kubectl("get", "csr")).toContain(`system:bootstrap:${tokenId}`);
  await expect.poll(async () => (await bed.cluster.get(Node, NAME)).spec.providerID).toBe(PROVIDER_ID);

  await bed.kubectl(
    "run",
    "greeter",
    `--image=${BUSYBOX_IMAGE}`,
    "--command",
    "--",
    "sh",
    "-c",
    "echo hello; sleep 600",
  );
  await bed.kubectl("wait", "pod/greeter", "--for=condition=Ready", "--timeout=120s");
  await expect(bed.kubectl("logs", "greeter")).rejects.toThrow(/tls/);

  await setStatus(home, Machine, NAME, {
    addresses: [{ type: "InternalIP", address: node.machine.managementAddress }],
  });
  expect(await eventually(() => bed.kubectl("logs", "greeter"), { intervalMs: 500 })).toContain("hello");
});
