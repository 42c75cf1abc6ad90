import { expect, test } from "vitest";
import { WorkloadRecords } from "./workload-records.js";

function recordsOf(machines) {
  const records = new WorkloadRecords(() => "10.0.0.100");
  for (const [name, { reported = [], claimed = [], metadata, nodeRef }] of Object.entries(machines)) {
    const status = { nodeRef, addresses: reported.map((address) => ({ address })) };
    records.setMachine(name, { metadata: { name, ...metadata }, spec: {}, status }, claimed);
  }
  return (node) => records.of(node) && [...records.of(node)];
}

test("a Machine's report counts, except for what is another's or the control plane's", () => {
  const taken = ["b", "10.0.0.2", "172.17.0.1", "10.0.0.100", "kubernetes", "web.shop.svc", "*.example.com"];
  const of = recordsOf({
    a: { reported: ["A.example.com", "10.0.0.1", ...taken] },
    b: { claimed: ["10.0.0.2"], reported: ["172.17.0.1"] },
  });
  expect(of("a")).toEqual(["DNS:a", "DNS:a.example.com", "IP:10.0.0.1"]);
  expect(of("a.example.com")).toEqual(of("a"));
  expect(of("b")).toEqual(["DNS:b", "IP:10.0.0.2"]);
});

test("a control plane Machine may have the endpoint's address", () => {
  const metadata = { labels: { "cluster.x-k8s.io/control-plane": "" } };
  expect(recordsOf({ a: { metadata, reported: ["10.0.0.100"] } })("a")).toContain("IP:10.0.0.100");
});

test("a shared host name, or a nodeRef, ties a node to no Machine", () => {
  const of = recordsOf({ a: { reported: ["ubuntu"], nodeRef: { name: "other" } }, b: { reported: ["ubuntu"] } });
  expect([of("ubuntu"), of("other")]).toEqual([[], []]);
});

test("a paused Machine's node is left alone", () => {
  expect(recordsOf({ a: { metadata: { annotations: { "cluster.x-k8s.io/paused": "" } } } })("a")).toBeUndefined();
});
