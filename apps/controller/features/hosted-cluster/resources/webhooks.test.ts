import { expect, test } from "vitest";
import { forbiddenService } from "./webhooks.js";

const services = [
  { metadata: { name: "etcd", namespace: "cp" }, spec: { clusterIPs: ["10.96.0.7", "fd00::7"] } },
  { metadata: { name: "open", namespace: "cp", labels: { "berth.dev/allow-guest-webhooks": "true" } } },
];
const calling = (url) => forbiddenService({ webhooks: [{}, { clientConfig: { url } }] }, services);

test.each([
  "etcd",
  "ETCD:2379/x",
  "etcd.",
  "etcd.cp",
  "etcd.cp.svc",
  "etcd.cp.svc.cluster.local.",
  "etcd-0.etcd.cp.svc",
  "10.96.0.7",
  "[fd00:0::7]:1",
])("https://%s is forbidden", (host) => expect(calling(`https://${host}`)).toBe("etcd"));

test.each([
  "open",
  "etcd-backup",
  "etcd.example.com",
  "my-etcd.cp.svc",
  "etcd.other.svc",
  "example.com/https://etcd",
  "10.96.0.70",
  "[",
])("https://%s is left alone", (host) => expect(calling(`https://${host}`)).toBeUndefined());
