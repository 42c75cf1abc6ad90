import type { HostedCluster } from "#api/hosted-kinds";
import { DaemonSet } from "#kube/apps";
import { Namespace } from "#kube/kinds";
import { type Manifest, manifest } from "../keeper/wanted.js";
import { copyOf, type Inputs, required } from "./inputs.js";

const NAME = "konnectivity-agent";
const CA = "konnectivity-ca-bundle";
const HEALTH_PORT = 2041;
const namespace = "kube-system";

export function konnectivityAgent(
  inputs: Inputs,
  { address, port, image }: NonNullable<HostedCluster["spec"]["konnectivity"]>,
): Manifest[] {
  const copies = [
    copyOf(inputs, "Secret", NAME, { namespace, name: NAME }),
    copyOf(inputs, "ConfigMap", CA, { namespace, name: CA }),
  ];
  for (const key of ["tls.crt", "tls.key"]) required(inputs.secret(NAME)?.data?.[key], `the key ${key} of ${NAME}`);
  required(inputs.configMap(CA)?.data?.["ca.crt"], `the key ca.crt of ${CA}`);

  const labels = { app: NAME };
  const container = {
    name: NAME,
    image: image?.trim() || inputs.image(NAME),
    args: [
      "--ca-cert=/etc/konnectivity/ca/ca.crt",
      "--agent-cert=/etc/konnectivity/agent/tls.crt",
      "--agent-key=/etc/konnectivity/agent/tls.key",
      `--proxy-server-host=${address}`,
      `--proxy-server-port=${port}`,
      `--health-server-port=${HEALTH_PORT}`,
      "--agent-identifiers=default-route=true",
      "--keepalive-time=30s",
      "--probe-interval=5s",
      "--sync-interval=5s",
      "--sync-interval-cap=30s",
    ],
    livenessProbe: { httpGet: { path: "/healthz", port: HEALTH_PORT }, timeoutSeconds: 5, failureThreshold: 6 },
    resources: { requests: { cpu: "40m", memory: "50Mi" } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    volumeMounts: ["agent", "ca"].map((name) => ({ name, mountPath: `/etc/konnectivity/${name}`, readOnly: true })),
  };
  const pod = {
    hostNetwork: true,
    // The cluster's own DNS may need this tunnel before it works.
    dnsPolicy: "Default",
    automountServiceAccountToken: false,
    priorityClassName: "system-node-critical",
    securityContext: { runAsUser: 1000 },
    tolerations: [{ operator: "Exists" }],
    containers: [container],
    volumes: [
      { name: "agent", secret: { secretName: NAME } },
      { name: "ca", configMap: { name: CA } },
    ],
  };
  const spec = {
    selector: { matchLabels: labels },
    updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: "10%" } },
    template: { metadata: { labels }, spec: pod },
  };
  return [
    manifest(Namespace, { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "privileged" } }),
    ...copies,
    manifest(DaemonSet, { namespace, name: NAME }, { spec }),
  ];
}
