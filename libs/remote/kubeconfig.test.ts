import { expect, test } from "vitest";
import { connectWithEmbedded } from "./kubeconfig.js";

const kubeconfig = (user = {}, cluster = {}) =>
  JSON.stringify({
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "k", user: "u" } }],
    clusters: [{ name: "k", cluster: { server: "https://work.invalid:6443", ...cluster } }],
    users: [{ name: "u", user: { token: "hunter2", ...user } }],
  });

test("embedded credentials are used", async () => {
  const connection = connectWithEmbedded(`\uFEFF${kubeconfig()}\r\n`);
  expect(connection.server.host).toBe("work.invalid:6443");
  expect((await connection.authorize()).headers).toEqual({ Authorization: "Bearer hunter2" });
});

test.each([
  ["sets exec", kubeconfig({ exec: { command: "hunter2" } })],
  ["sets auth-provider", kubeconfig({ "auth-provider": { name: "hunter2" } })],
  ["sets tokenFile", kubeconfig({ tokenFile: "hunter2" })],
  ["sets client-key", kubeconfig({ "client-key": "hunter2" })],
  ["sets client-certificate", kubeconfig({ "client-certificate": "hunter2" })],
  ["sets certificate-authority", kubeconfig({}, { "certificate-authority": "hunter2" })],
  ["sets proxy-url", kubeconfig({}, { "proxy-url": "http://hunter2.invalid" })],
  ["not an https URL", kubeconfig({}, { server: "http://hunter2.invalid" })],
  ["neither a token", kubeconfig({ token: "" })],
  ["users.0.user.token", kubeconfig({ token: ["hunter2"] })],
  ["not valid YAML", "token: [hunter2"],
  ["not a kubeconfig", "hunter2"],
])("refused, without a quote: %s", (cause, text) => {
  expect(() => connectWithEmbedded(text)).toThrow(cause);
  expect(() => connectWithEmbedded(text)).not.toThrow("hunter2");
});
