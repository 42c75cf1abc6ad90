import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { ApiServerOptions } from "#sandbox/api-server";
import type { Cluster } from "#sandbox/cluster";
import { scratchFolder } from "#sandbox/isolation";
import { Process, run } from "#sandbox/process";
import { useCluster } from "../../harness/cluster.js";
import { tool } from "../runner/tools.js";

const JOINERS = "system:bootstrappers:test-bed";
const RBAC = "rbac.authorization.k8s.io";

export interface ControlPlaneOptions extends ApiServerOptions {
  controllerManagerFlags?: readonly string[];
  /** The API server refuses a kubelet whose serving certificate the authority did not sign. */
  verifyKubelets?: boolean;
}

/** The sandbox's API server, with a certificate authority, kube-controller-manager and the scheduler. */
export class ControlPlane {
  readonly #token = { id: randomBytes(3).toString("hex"), secret: randomBytes(8).toString("hex") };

  static async start({ flags = [], controllerManagerFlags = [], verifyKubelets, ...options }: ControlPlaneOptions) {
    const folder = scratchFolder("pki");
    const authority = await certify(folder, "/CN=authority");
    const client = await certify(folder, "/O=system:masters/CN=api-server", authority);
    const cluster = await useCluster({
      ...options,
      crds: false,
      controllerManager: true,
      flags: [
        `--client-ca-file=${authority.certificate}`,
        "--enable-bootstrap-token-auth",
        `--kubelet-client-certificate=${client.certificate}`,
        `--kubelet-client-key=${client.key}`,
        "--kubelet-preferred-address-types=InternalIP",
        ...(verifyKubelets ? [`--kubelet-certificate-authority=${authority.certificate}`] : []),
        ...flags,
      ],
    });
    const common = [`--kubeconfig=${cluster.api.kubeconfig}`, "--leader-elect=false", "--secure-port=0"];
    const services = [
      new Process([tool("kube-scheduler"), ...common]),
      new Process([
        tool("kube-controller-manager"),
        ...common,
        `--root-ca-file=${cluster.api.certificate}`,
        `--cluster-signing-cert-file=${authority.certificate}`,
        `--cluster-signing-key-file=${authority.key}`,
        `--flex-volume-plugin-dir=${folder}/volume-plugins`,
        ...controllerManagerFlags,
      ]),
    ];
    const controlPlane = new ControlPlane(cluster, authority.certificate, services);
    await controlPlane.#admitNodes();
    return controlPlane;
  }

  private constructor(
    readonly cluster: Cluster,
    /** The path of the certificate that signs the kubelets'. */
    readonly authority: string,
    readonly services: Process[],
  ) {}

  /** The administrator's. */
  get kubeconfig(): string {
    return this.cluster.api.kubeconfig;
  }

  bootstrapKubeconfig(token = `${this.#token.id}.${this.#token.secret}`): string {
    return this.cluster.api.writeKubeconfig({ token });
  }

  /** Only the default token is trusted, so that a test can bring its own way to join. */
  async #admitNodes(): Promise<void> {
    const token = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: `bootstrap-token-${this.#token.id}`, namespace: "kube-system" },
      type: "bootstrap.kubernetes.io/token",
      stringData: {
        "token-id": this.#token.id,
        "token-secret": this.#token.secret,
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": JOINERS,
      },
    };
    const roles = ["system:node-bootstrapper", "system:certificates.k8s.io:certificatesigningrequests:nodeclient"];
    const bindings = roles.map((name) => ({
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: `test-bed:${name}` },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ apiGroup: RBAC, kind: "Group", name: JOINERS }],
    }));
    await this.cluster.apply(token);
    await this.cluster.apply(...bindings);
  }
}

interface KeyPair {
  certificate: string;
  key: string;
}

async function certify(folder: string, subject: string, issuer?: KeyPair): Promise<KeyPair> {
  const path = join(folder, subject.replace(/.*=/, ""));
  const pair = { certificate: `${path}.crt`, key: `${path}.key` };
  const request = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
  const signer = issuer ? ["-CA", issuer.certificate, "-CAkey", issuer.key] : [];
  await run([...request, ...signer, "-subj", subject, "-out", pair.certificate, "-keyout", pair.key]);
  return pair;
}
