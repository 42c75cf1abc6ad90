import { createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import type { Secret } from "#kube/kinds";
import { fromBase64, textOf } from "#kube/secret-data";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

export interface Pair {
  cert: string;
  key: string;
  /** The server's own certificate, without its chain. */
  leaf: string;
  expires: number;
}

/** The bundle in `spec.loggingCA`, as clean PEM. Throws what is wrong with it. */
export function parseAuthorities(text: string): string {
  const pem = text.includes("-----") ? text : fromBase64(text);
  const blocks = pem.match(CERTIFICATE) ?? [];
  if (blocks.length === 0) throw new Error("it holds no PEM certificate");
  const certificates = blocks.map((block, n) => {
    try {
      return new X509Certificate(Buffer.from(block.split("-----")[2] ?? "", "base64"));
    } catch {
      throw new Error(`its certificate ${n + 1} cannot be parsed`);
    }
  });
  if (!certificates.some(({ subject, issuer }) => subject === issuer)) throw new Error("it lacks the root CA");
  return certificates.map(String).join("");
}

/** Throws what is wrong with the Secret, without quoting it. */
export function parsePair({ data }: Secret): Pair {
  const [cert, key] = [textOf({ data }, "tls.crt"), textOf({ data }, "tls.key")];
  try {
    createSecureContext({ cert, key });
    const leaf = new X509Certificate(cert);
    // A context does not compare a key with a certificate of another algorithm.
    if (!leaf.checkPrivateKey(createPrivateKey(key))) throw new Error("another key");
    return { cert, key, leaf: leaf.toString(), expires: Date.parse(leaf.validTo) };
  } catch (cause) {
    throw new Error("its tls.crt and tls.key are not a PEM certificate and the key that goes with it", { cause });
  }
}
