import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { findBinary } from "./binaries.js";
import { scratchFolder } from "./isolation.js";
import { API_ADDRESS, Network } from "./network.js";
import { nextPort } from "./ports.js";
import { Process } from "./process.js";

const START_TIMEOUT_MS = 120_000;

export interface ApiServerOptions {
  /** Record every request, for `requests()`. */
  audit?: boolean;
  /** The caller runs kube-controller-manager, so admission may rely on it. */
  controllerManager?: boolean;
  /** More kube-apiserver flags. They override the defaults. */
  flags?: readonly string[];
}

export interface KubeconfigOptions {
  /** The administrator's, unless this or `tokenFile` is given. */
  token?: string;
  tokenFile?: string;
  /** Another port on the server's address, such as a proxy's. */
  port?: number;
  namespace?: string;
}

export interface AuditedRequest {
  verb: string;
  requestURI: string;
  user: { username: string; extra?: Record<string, string[]> };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
}

/** A real kube-apiserver and etcd, with their data in memory. */
export class ApiServer {
  readonly address = API_ADDRESS;
  readonly port = nextPort();
  readonly url = `https://${this.address}:${this.port}`;
  readonly #folder = scratchFolder("api-server");
  /** The path of the certificate that clients must trust. */
  readonly certificate = this.#path("apiserver.crt");
  readonly #etcdUrl = `http://127.0.0.1:${nextPort()}`;
  readonly #adminToken = randomUUID();
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig = this.writeKubeconfig();
  readonly #command: string[];
  readonly #etcd: Process;
  #server: Process | undefined;

  static async start(options: ApiServerOptions = {}): Promise<ApiServer> {
    await Network.open();
    const server = new ApiServer(options);
    await server.start();
    return server;
  }

  private constructor({ audit = false, controllerManager = false, flags = [] }: ApiServerOptions) {
    this.#etcd = new Process([
      binary("etcd"),
      `--data-dir=${this.#path("etcd")}`,
      `--listen-client-urls=${this.#etcdUrl}`,
      `--advertise-client-urls=${this.#etcdUrl}`,
      `--listen-peer-urls=http://127.0.0.1:${nextPort()}`,
    ]);
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const signingKey = this.#write("signing.key", privateKey.export({ type: "sec1", format: "pem" }));
    this.#command = [
      binary("kube-apiserver"),
      `--etcd-servers=${this.#etcdUrl}`,
      `--bind-address=${this.address}`,
      `--advertise-address=${this.address}`,
      `--secure-port=${this.port}`,
      `--cert-dir=${this.#folder}`,
      `--token-auth-file=${this.#write("tokens.csv", `${this.#adminToken},admin,admin,system:masters\n`)}`,
      "--authorization-mode=Node,RBAC",
      "--service-account-issuer=https://kubernetes.default.svc",
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      "--service-cluster-ip-range=10.96.0.0/16",
      "--enable-admission-plugins=NodeRestriction",
      // These two wait for work that only kube-controller-manager does.
      ...(controllerManager ? [] : ["--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"]),
      "--allow-privileged",
      ...(audit ? this.#auditFlags() : []),
      ...flags,
    ];
  }

  /** Starts the server again after `stop`, on the same data and port. */
  async start(): Promise<void> {
    if (this.#server?.running) return;
    const patience = { timeoutMs: START_TIMEOUT_MS, intervalMs: 100 };
    await this.#etcd.until(() => this.#askEtcd("range", { key: "AA==" }), patience);
    this.#server = new Process(this.#command);
    await this.#server.until(async () => {
      await this.#get("/readyz");
      await this.#get("/api/v1/namespaces/default");
    }, patience);
  }

  /** Kills kube-apiserver. etcd keeps the data. */
  async stop(): Promise<void> {
    await this.#server?.kill();
  }

  async destroy(): Promise<void> {
    await Promise.all([this.stop(), this.#etcd.kill()]);
  }

  /**
   * Discards etcd's history. The server's watch cache keeps a history of its own: for an old watch to be refused,
   * also restart the server, or run it with `--watch-cache=false`.
   */
  async compact(): Promise<void> {
    const { header } = (await this.#askEtcd("range", { key: "AA==" })) as { header: { revision: string } };
    await this.#askEtcd("compaction", { revision: header.revision, physical: true });
  }

  /** Every finished request so far, apart from the server's own. Needs the `audit` option. */
  requests(): AuditedRequest[] {
    const lines = readFileSync(this.#path("audit.log"), "utf8").split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line) as AuditedRequest);
  }

  /** Gives the path of a new kubeconfig. */
  writeKubeconfig({
    token = this.#adminToken,
    tokenFile,
    port = this.port,
    namespace,
  }: KubeconfigOptions = {}): string {
    const cluster = { server: `https://${this.address}:${port}`, "certificate-authority": this.certificate };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "sandbox", cluster }],
      users: [{ name: "sandbox", user: tokenFile ? { tokenFile } : { token } }],
      contexts: [{ name: "sandbox", context: { cluster: "sandbox", user: "sandbox", namespace } }],
      "current-context": "sandbox",
    };
    return this.#write(`kubeconfig-${randomUUID()}`, JSON.stringify(config));
  }

  #auditFlags(): string[] {
    const policy = {
      apiVersion: "audit.k8s.io/v1",
      kind: "Policy",
      omitStages: ["RequestReceived", "ResponseStarted"],
      rules: [{ level: "None", users: ["system:apiserver"] }, { level: "Metadata" }],
    };
    return [
      `--audit-policy-file=${this.#write("audit-policy.json", JSON.stringify(policy))}`,
      `--audit-log-path=${this.#path("audit.log")}`,
      "--audit-log-maxsize=4096",
    ];
  }

  async #get(path: string): Promise<void> {
    const dispatcher = new Agent({ connect: { ca: readFileSync(this.certificate) } });
    await ask(this.url + path, { dispatcher, headers: { authorization: `Bearer ${this.#adminToken}` } }).finally(() =>
      dispatcher.destroy(),
    );
  }

  async #askEtcd(action: string, body: object): Promise<unknown> {
    return JSON.parse(await ask(`${this.#etcdUrl}/v3/kv/${action}`, { method: "POST", body: JSON.stringify(body) }));
  }

  #path(file: string): string {
    return join(this.#folder, file);
  }

  #write(file: string, content: string | Buffer): string {
    writeFileSync(this.#path(file), content, { mode: 0o600 });
    return this.#path(file);
  }
}

async function ask(url: string, options: Parameters<typeof request>[1]): Promise<string> {
  const { statusCode, body } = await request(url, options);
  const text = await body.text();
  if (statusCode !== 200) throw new Error(`${url} answered ${statusCode}: ${text}`);
  return text;
}

function binary(name: string): string {
  const path = findBinary(name);
  if (!path) throw new Error(`${name} is not in KUBEBUILDER_ASSETS, on the PATH or in the cache`);
  return path;
}
