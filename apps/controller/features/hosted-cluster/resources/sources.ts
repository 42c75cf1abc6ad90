import { isIP } from "node:net";
import type { HostedCluster } from "#api/hosted-kinds";
import { messageOf } from "#kube/errors";
import { ConfigMap, Secret } from "#kube/kinds";
import { EndpointSlice, SERVICE_NAME_LABEL } from "#kube/networking";
import { keyOf } from "#kube/object";
import { type Manifest, manifest, type Source } from "../keeper/wanted.js";
import { releaseMapName } from "../release.js";
import { parseBundle, render } from "./bundle.js";
import { authorityIn, copyOf, type Inputs, required } from "./inputs.js";
import { konnectivityAgent } from "./konnectivity.js";

type Spec = HostedCluster["spec"];

const RBAC = "rbac.authorization.k8s.io";
const MAX_BUNDLED = 1000;

function apiEndpoints({ address, port }: NonNullable<Spec["apiServer"]>): Manifest[] {
  if (!isIP(address)) throw new Error(`${address} is not an IP address`);
  const ref = { namespace: "default", name: "kubernetes" };
  const ports = [{ name: "https", port, protocol: "TCP" }];
  return [
    manifest(
      { apiVersion: "v1", kind: "Endpoints" },
      { ...ref, labels: { "endpointslice.kubernetes.io/skip-mirror": "true" } },
      { subsets: [{ addresses: [{ ip: address }], ports }] },
    ),
    manifest(
      EndpointSlice,
      { ...ref, labels: { [SERVICE_NAME_LABEL]: ref.name } },
      { addressType: `IPv${isIP(address)}`, endpoints: [{ addresses: [address], conditions: { ready: true } }], ports },
    ),
  ];
}

const binding = (name: string, role: string, group: string) =>
  manifest(
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRoleBinding" },
    { name },
    {
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
      subjects: [{ apiGroup: RBAC, kind: "Group", name: group }],
    },
  );

const nodeBootstrap = (group: string) => [
  binding("berth:node-bootstrapper", "system:node-bootstrapper", group),
  binding("berth:node-renewal", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", "system:nodes"),
];

/** Parsed once for each version of a ConfigMap. */
const parsed = new WeakMap<ConfigMap, Manifest[]>();

function objectsOf(configMap: ConfigMap): Manifest[] {
  const [binary] = Object.keys(configMap.binaryData ?? {});
  if (binary) throw new Error(`${binary} is not UTF-8 text`);
  const objects =
    parsed.get(configMap) ??
    Object.entries(configMap.data ?? {}).flatMap(([file, text]) => {
      try {
        return parseBundle(text);
      } catch (error) {
        throw new Error(`${file}: ${messageOf(error)}`);
      }
    });
  parsed.set(configMap, objects);
  if (objects.length === 0) throw new Error("it holds no object; to prune them all, drop it from spec.manifests");
  return objects;
}

function bundles(inputs: Inputs): Source[] {
  let total = 0;
  return [...new Set(inputs.cluster.spec.manifests)].map((name) => ({
    name: `spec.manifests ${name}`,
    family: "spec.manifests",
    read() {
      const objects = objectsOf(required(inputs.configMap(name), `the ConfigMap ${name}`));
      if (total + objects.length > MAX_BUNDLED) throw new Error(`all bundles may hold at most ${MAX_BUNDLED} objects`);
      total += objects.length;
      for (const object of objects) {
        const service = inputs.forbiddenService(object);
        if (service) throw new Error(`${object.kind} ${object.metadata.name} may not call the Service ${service}`);
      }
      return objects.map((object) => render(object, inputs.image));
    },
  }));
}

function copies(inputs: Inputs): Source[] {
  const { copies = [], guestNamespace } = inputs.cluster.spec;
  return copies.map(({ kind, name, toName = name, toNamespace = guestNamespace }) => {
    const to = { namespace: toNamespace, name: toName };
    return {
      name: `spec.copies ${kind} ${keyOf(to)}`,
      replaceable: true,
      read: () => [copyOf(inputs, kind, name, to)],
    };
  });
}

/** All that the guest should have. Of two sources that give one object, the earlier wins. */
export function sourcesOf(inputs: Inputs): Source[] {
  const { spec, metadata, status } = inputs.cluster;
  const namespace = spec.guestNamespace;
  const configMap = (name: string, data: object) => manifest(ConfigMap, { namespace, name }, { data });
  const secret = (name: string, data: object) => manifest(Secret, { namespace, name }, { type: "Opaque", data });
  const step = (name: string, read: () => Manifest[]): Source => ({ name, read, replaceable: true });
  const ifSet = <Field extends keyof Spec>(field: Field, read: (value: NonNullable<Spec[Field]>) => Manifest[]) =>
    step(`spec.${field}`, () => (spec[field] === undefined ? [] : read(spec[field])));

  return [
    ifSet("apiServer", apiEndpoints),
    ifSet("bootstrapGroup", nodeBootstrap),
    ifSet("konnectivity", (server) => konnectivityAgent(inputs, server)),
    ifSet("initialCA", (name) => [configMap("root-ca", { "ca.crt": authorityIn(inputs, name) })]),
    ifSet("clusterSignerCA", (name) => {
      const pem = authorityIn(inputs, name);
      return [
        configMap("kubelet-serving-ca", { "ca-bundle.crt": pem }),
        secret("kube-control-plane-signer", { "tls.crt": btoa(pem) }),
      ];
    }),
    ifSet("oauth", ({ issuer, clientID, ca }) => [
      configMap("oauth", { issuer, clientID, "ca.crt": ca && authorityIn(inputs, ca) }),
    ]),
    ifSet("adminKubeconfig", (name) => {
      const { data } = required(inputs.secret(name), `the Secret ${name}`);
      const kubeconfig = required(data?.value ?? data?.kubeconfig, `the key value or kubeconfig of ${name}`);
      return [secret("admin-kubeconfig", { kubeconfig })];
    }),
    step("cluster-config", () => [
      configMap("cluster-config", {
        name: metadata.name,
        endpoint: spec.endpoint,
        domain: spec.domain,
        podCIDRs: spec.podCIDRs?.join(),
        serviceCIDRs: spec.serviceCIDRs?.join(),
        ...spec.proxy,
      }),
    ]),
    step("cluster-version", () => {
      const images = releaseMapName(spec);
      if (images) required(inputs.configMap(images), `the ConfigMap ${images}, which spec.release names,`);
      return [configMap("cluster-version", { release: spec.release, kubernetes: status?.version })];
    }),
    ...copies(inputs),
    ...bundles(inputs),
  ];
}
