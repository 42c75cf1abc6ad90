import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { parse } from "yaml";
import * as z from "zod";
import { Connection } from "#kube/connection";

/** Each would have this process run a program, read its own files, or talk to a third party for the author. */
const REFUSED = [
  "exec",
  "auth-provider",
  "tokenFile",
  "client-certificate",
  "client-key",
  "certificate-authority",
  "proxy-url",
];

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const name = z.string();

const Document = z.object({
  "current-context": text,
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name }) })),
  clusters: z.array(
    z.object({
      name,
      cluster: z.looseObject({
        server: z.string(),
        "certificate-authority-data": text,
        "tls-server-name": text,
        "insecure-skip-tls-verify": z.boolean().nullish(),
      }),
    }),
  ),
  users: z.array(
    z.object({ name, user: z.looseObject({ token: text, "client-certificate-data": text, "client-key-data": text }) }),
  ),
});

function parseDocument(kubeconfig: string): z.infer<typeof Document> {
  let yaml: unknown;
  try {
    yaml = parse(kubeconfig, { logLevel: "error" });
  } catch {
    // The parser's message quotes the text, which holds credentials.
    throw new Error("it is not valid YAML");
  }
  const { data, error } = Document.safeParse(yaml);
  if (data) return data;
  const field = error.issues[0]?.path.join(".");
  throw new Error(field ? `its ${field} is missing or of the wrong type` : "it is not a kubeconfig");
}

/** A connection from a kubeconfig that someone untrusted wrote. No error quotes it. */
export function connectWithEmbedded(kubeconfig: string): Connection {
  const { contexts, clusters, users, "current-context": current } = parseDocument(kubeconfig);
  const { context } = contexts.find((it) => (current ? it.name === current : contexts.length === 1)) ?? {};
  const cluster = clusters.find((it) => it.name === context?.cluster)?.cluster;
  const user = users.find((it) => it.name === context?.user)?.user;
  if (!cluster || !user) throw new Error("its current-context does not lead to a cluster and a user");

  const refused = REFUSED.find((field) => user[field] || cluster[field]);
  if (refused)
    throw new Error(
      `it sets ${refused}, but berth accepts only a direct connection with embedded credentials: ` +
        "certificate-authority-data, and a token or client-certificate-data with client-key-data",
    );
  if (!URL.canParse(cluster.server) || new URL(cluster.server).protocol !== "https:")
    throw new Error("its server is not an https URL");
  const { token, "client-certificate-data": certData, "client-key-data": keyData } = user;
  if (!token && !(certData && keyData))
    throw new Error("its user has neither a token nor client-certificate-data with client-key-data");

  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: "remote",
      server: cluster.server,
      caData: cluster["certificate-authority-data"],
      tlsServerName: cluster["tls-server-name"],
      skipTLSVerify: cluster["insecure-skip-tls-verify"] === true,
    },
    { name: "remote", token, certData, keyData },
  );
  return new Connection(config);
}
