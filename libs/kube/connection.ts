import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { type Dispatcher, Pool, ProxyAgent } from "undici";
import { parse } from "yaml";
import { messageOf } from "./errors.js";

export interface ConnectionOptions {
  kubeconfig?: string;
  kubecontext?: string;
}

const CONNECT_TIMEOUT_MS = 5000;
const MAX_SOCKETS = 64;
/** Reading the credentials takes a few files each time. */
const REUSE_MS = 1000;

interface Access {
  dispatcher: Dispatcher;
  headers: Record<string, string>;
}

export class NoKubeconfigError extends Error {}

/** client-node overlooks a user's `tokenFile`, the usual home of a token that rotates. */
class TokenFileConfig extends KubeConfig {
  override loadFromFile(file: string): void {
    try {
      if (!readFileSync(file, "utf8").trim()) throw new Error("it is empty");
      super.loadFromFile(file);
    } catch (error) {
      // A YAML error goes on to quote the file, which holds credentials.
      throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split("\n")[0]}`);
    }
    const { users } = parse(readFileSync(file, "utf8")) as { users?: { user?: { tokenFile?: string } }[] };
    this.users = this.users.map((user, index) => {
      const tokenFile = users?.[index]?.user?.tokenFile;
      if (!tokenFile) return user;
      return {
        name: user.name,
        authProvider: { name: "tokenFile", config: { tokenFile: resolve(dirname(file), tokenFile) } },
      };
    });
  }
}

/** One API server, and the current credentials for it. */
export class Connection {
  readonly server: URL;
  /** The pod's namespace, else the context's, else `default`. */
  readonly namespace: string;
  private recent?: { access: Access; until: number };
  private pool?: { dispatcher: Dispatcher; identity: string };

  constructor(private readonly config: KubeConfig) {
    const context = config.getContextObject(config.getCurrentContext());
    const cluster = config.getCurrentCluster();
    if (!context || !cluster) {
      const known = config.getContexts().map(({ name }) => name);
      throw new Error(
        `the kubeconfig has no usable context "${config.getCurrentContext() ?? ""}" (it has: ${known.join(", ") || "none"}); choose one with --kubecontext`,
      );
    }
    this.server = new URL(cluster.server);
    this.namespace = context.namespace ?? "default";
  }

  /** Follows kubectl: the given file, else `KUBECONFIG`, else ~/.kube/config, else the pod's service account. */
  static load({ kubeconfig, kubecontext }: ConnectionOptions): Connection {
    const config = new TokenFileConfig();
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
    if (config.getCurrentContext() === "loaded-context") {
      throw new NoKubeconfigError("found no kubeconfig: pass --kubeconfig, set KUBECONFIG, or run in a pod");
    }
    if (kubecontext) config.setCurrentContext(kubecontext);
    return new Connection(config);
  }

  /** Called for each request, since tokens and client certificates rotate. */
  async authorize(): Promise<Access> {
    if (this.recent && performance.now() < this.recent.until) return this.recent.access;
    const access = await this.readCredentials();
    this.recent = { access, until: performance.now() + REUSE_MS };
    return access;
  }

  private async readCredentials(): Promise<Access> {
    const headers: Record<string, string> = {};
    const options: RequestOptions = { headers };
    await this.config.applyToHTTPSOptions(options);
    if (options.auth) headers.Authorization = `Basic ${btoa(options.auth)}`;
    // A token file usually ends in a newline.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();

    const { ca, cert, key, rejectUnauthorized } = options;
    const identity = [ca, cert].flat().join();
    if (this.pool?.identity !== identity) {
      void this.pool?.dispatcher.close();
      const { tlsServerName: servername, proxyUrl } = this.config.getCurrentCluster() ?? {};
      const connect = { ca, cert, key, rejectUnauthorized, servername, timeout: CONNECT_TIMEOUT_MS };
      const dispatcher = proxyUrl
        ? new ProxyAgent({ uri: proxyUrl, requestTls: connect, connections: MAX_SOCKETS })
        : new Pool(this.server.origin, { connect, connections: MAX_SOCKETS });
      this.pool = { identity, dispatcher };
    }
    return { dispatcher: this.pool.dispatcher, headers };
  }

  /** After a 401: client-node would go on using a token file's old content for a minute. */
  forgetToken(): void {
    this.recent = undefined;
    for (const authenticator of this.config["authenticators"] as object[]) {
      if ("lastRead" in authenticator) authenticator.lastRead = null;
    }
  }

  async close(): Promise<void> {
    await this.pool?.dispatcher.destroy();
  }
}
