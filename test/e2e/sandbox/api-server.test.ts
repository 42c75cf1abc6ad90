import { expect, test } from "vitest";
import { IPPool } from "#api/kinds";
import { Namespace } from "#kube/kinds";
import { clientOf } from "#sandbox/client";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { pool } from "../../harness/objects.js";
import { ApiProxy } from "../../harness/proxy.js";

const cluster = await useCluster({ audit: true, flags: ["--watch-cache=false"] });

test("objects outlast a restart, and not a reset", async () => {
  await cluster.apply(pool("lab"));
  await cluster.api.stop();
  await expect(cluster.get(IPPool, "lab")).rejects.toThrow();
  await cluster.api.start();
  expect((await cluster.get(IPPool, "lab")).spec.networkName).toBe("default/lab");
  await cluster.reset();
  expect(await cluster.client.list(IPPool)).toEqual([]);
});

test("a service account may do only what it is granted, and its writes are audited", async () => {
  const nobody = await cluster.identities.serviceAccount("nobody");
  await expect(clientOf(nobody).list(IPPool)).rejects.toMatchObject({ code: 403 });

  const writer = await cluster.identities.serviceAccount("writer", "cluster-admin");
  await clientOf(writer).create(Namespace, { metadata: { name: "audited" } });
  await expect.poll(() => writesBy(cluster.api, writer)).toMatchObject([{ objectRef: { name: "audited" } }]);
});

test("compaction discards history", async () => {
  const { metadata } = await cluster.get(Namespace, "default");
  await cluster.api.compact();
  const query = { resourceVersion: metadata.resourceVersion, resourceVersionMatch: "Exact" };
  await expect(cluster.client.request("GET", "/api/v1/namespaces", { query })).rejects.toMatchObject({ code: 410 });
});

test.each(["refuse", "blackHole"])("the proxy can %s, and recover", async (fault) => {
  const proxy = await ApiProxy.start(cluster.api);
  const client = clientOf({ kubeconfig: proxy.kubeconfig() });
  await client.list(Namespace);
  proxy[fault]();
  await expect(client.list(Namespace, {}, { timeoutMs: 500 })).rejects.toThrow();
  proxy.restore();
  await expect.poll(() => client.list(Namespace, {}, { timeoutMs: 2000 })).not.toEqual([]);
  proxy.close();
});
