import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:https";
import { join } from "node:path";
import { Node } from "#kube/kinds";
import { scratchFolder } from "#sandbox/isolation";
import { nextPort } from "#sandbox/ports";

/** A pair as openssl makes it: a CA, or with an issuer a leaf. */
export function pairFor(name, issuer?) {
  const folder = scratchFolder("pair");
  const [certFile, keyFile] = [join(folder, "crt"), join(folder, "key")];
  const request = "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
  const signed = issuer
    ? ["-CA", issuer.certFile, "-CAkey", issuer.keyFile, "-addext", "basicConstraints=CA:FALSE"]
    : [];
  execFileSync("openssl", [...request, "-subj", `/CN=${name}`, "-out", certFile, "-keyout", keyFile, ...signed], {
    stdio: "pipe",
  });
  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}

/** Stands in for the kubelet of a new Node. It holds a followed log open, and answers any other with the request. */
export async function startKubelet({ api, client }, name) {
  const followed = new Set();
  const server = createServer(pairFor(name), (request, response) => {
    if (!request.url.includes("follow=true")) return response.end(`${request.url}\n\u001b[2J\tdone\n`);
    followed.add(response);
    response.on("close", () => followed.delete(response)).write("first\n");
  });
  const port = nextPort();
  await once(server.listen(port, api.address), "listening");
  await client.create(Node, {
    metadata: { name, labels: { "topology.kubernetes.io/zone": "a", private: "yes" } },
    status: {
      capacity: { cpu: "4", memory: "8Gi", pods: "110" },
      conditions: [{ type: "Ready", status: "True" }],
      addresses: [{ type: "InternalIP", address: api.address }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
    },
  });
  return followed;
}

/** One request, by a client that does not check the server. */
export async function ask(port, path, options) {
  const request = get({ host: "::1", port, path, agent: false, rejectUnauthorized: false, ...options });
  const [response] = await once(request, "response");
  return response.on("error", () => {});
}
