import type { ClusterInfo } from "#fleet/kinds";
import type { Verdict } from "#kube/conditions";
import { Connection, type ConnectionOptions } from "#kube/connection";
import { isConflict, messageOf } from "#kube/errors";
import { Secret } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { encode } from "#kube/secret-data";
import type { Context } from "#runtime/feature";
import { type Pair, parseAuthorities, parsePair } from "./credentials.js";
import type { Options } from "./flags.js";
import { Followed } from "./followed.js";
import { PAIR_SECRET } from "./kinds.js";
import { Listener } from "./listener.js";
import { LogRoute } from "./log-route.js";

const DEFAULT_READERS = ["berth-fleet"];

const fault = (reason: string, message: string): Verdict => ({ ok: false, reason, message });

export const LOG_SERVER_OFF = fault(
  "Off",
  "To serve logs, give the cluster's controller --agent-address, --agent-ingress, --agent-service or --agent-route.",
);

/** Every replica serves, with the one pair in a Secret, so it does not matter which of them a Service picks. */
export class LogServer {
  private readonly secret: Followed<Secret>;
  private readonly route: LogRoute;
  private readonly listener: Listener;
  private ca?: string;
  private caProblem?: string;
  private pair?: Pair;
  private pairProblem?: string;

  constructor(context: Context, options: Options & ConnectionOptions, onChange: () => void) {
    // Sockets of their own: streams must not use up those that the other features need.
    this.route = new LogRoute(context.client.with({}, Connection.load(options)), context.log);
    this.listener = new Listener(options.logServerAddress, this.route.handle, onChange);
    this.secret = new Followed(context, Secret, { namespace: context.namespace, name: PAIR_SECRET }, () => {
      this.loadPair();
      onChange();
    });
  }

  get isStarting(): boolean {
    return this.secret.health.state === "starting";
  }

  get certificate(): string | undefined {
    return this.pair?.leaf;
  }

  /** A bundle that cannot be read leaves the old one in force. No bundle closes the port. */
  obey({ loggingCA = "", loggingClients = DEFAULT_READERS }: ClusterInfo["spec"] = {}): void {
    this.route.readers = loggingClients.map((name) => name.trim());
    try {
      this.ca = loggingCA.trim() ? parseAuthorities(loggingCA) : undefined;
      this.caProblem = undefined;
    } catch (error) {
      this.caProblem = messageOf(error);
    }
    this.listen();
  }

  /** For the leader: makes the Secret if there is none. */
  async providePair({ client }: Context): Promise<void> {
    try {
      if (this.isStarting || this.secret.read()) return;
      const { selfSignedServer } = await import("#pki/x509");
      const data = encode(await selfSignedServer(PAIR_SECRET, Date.now()));
      await client.create(Secret, { metadata: this.secret.ref, type: "kubernetes.io/tls", data });
    } catch (error) {
      if (!isConflict(error)) this.pairProblem = messageOf(error);
    }
  }

  verdict(now: number): Verdict {
    const { ca, caProblem, pair, pairProblem, listener } = this;
    const secret = `The Secret ${keyOf(this.secret.ref)}`;
    const meanwhile = (old: unknown) => (old ? " Until that is mended, running replicas keep the previous one." : "");
    if (caProblem) return fault("BadCA", `spec.loggingCA is refused: ${caProblem}.${meanwhile(ca)}`);
    if (pairProblem) return fault("BadCertificate", `${secret} is of no use: ${pairProblem}.${meanwhile(pair)}`);
    if (!ca) return fault("NoCA", "To serve logs, set spec.loggingCA to the CA of those who may read them.");
    if (!pair) return fault("NoCertificate", `${secret} is being made.`);
    if (pair.expires < now)
      return fault("BadCertificate", `${secret} has expired. Renew it, or delete it for a new one.`);
    if (listener.trouble) return fault("CannotListen", `--log-server-address: ${listener.trouble}.`);
    return { ok: true, reason: "Listening", message: "The log server listens." };
  }

  private loadPair(): void {
    try {
      const secret = this.secret.read();
      if (secret) this.pair = parsePair(secret);
      this.pairProblem = undefined;
    } catch (error) {
      this.pairProblem = messageOf(error);
    }
    this.listen();
  }

  private listen(): void {
    const { ca, pair } = this;
    this.listener.use(ca && pair ? { ca, cert: pair.cert, key: pair.key } : undefined);
  }
}
