import type { Kind, KubeObject } from "#kube/object";
import type { Watch } from "#runtime/feature";

const apiVersion = "certificates.k8s.io/v1";
export const SERVING_SIGNER = "kubernetes.io/kubelet-serving";

export interface SigningRequest extends KubeObject {
  spec: { signerName: string; request: string; username?: string; groups?: string[]; usages?: string[] };
  status?: { conditions?: { type: string }[] };
}

export const isPending = ({ status }: SigningRequest): boolean =>
  !status?.conditions?.some(({ type }) => ["Approved", "Denied", "Failed"].includes(type));

export const ServingRequest: Watch<SigningRequest> = {
  apiVersion,
  kind: "CertificateSigningRequest",
  plural: "certificatesigningrequests",
  namespaced: false,
  fieldSelector: `spec.signerName=${SERVING_SIGNER}`,
  trim(object) {
    const { name, uid, resourceVersion } = object.metadata;
    const spec = isPending(object) ? object.spec : { signerName: SERVING_SIGNER, request: "" };
    return { metadata: { name, uid, resourceVersion }, spec, status: { conditions: object.status?.conditions } };
  },
};

/** It exists only in RBAC. */
export const Signer: Kind = { apiVersion, kind: "Signer", plural: "signers", namespaced: false };
