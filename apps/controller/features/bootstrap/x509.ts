// Loaded on first use, since most controllers never make a certificate.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import {
  BasicConstraintsExtension,
  KeyUsageFlags,
  KeyUsagesExtension,
  SubjectKeyIdentifierExtension,
  X509CertificateGenerator,
} from "@peculiar/x509";

const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1) };
const CLOCK_SKEW_MS = 300_000;
const LIFE_MS = 3650 * 86_400_000;

/** A CA, or for service accounts a bare pair of keys, in PEM. WebCrypto works off the main thread. */
export async function generate(isAuthority: boolean, now: number): Promise<Record<"tls.crt" | "tls.key", string>> {
  const keys = await webcrypto.subtle.generateKey(RSA, true, ["sign", "verify"]);
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs1", format: "pem" }).toString();
  if (!isAuthority)
    return {
      "tls.crt": KeyObject.from(keys.publicKey).export({ type: "spki", format: "pem" }).toString(),
      "tls.key": key,
    };
  const { keyCertSign, digitalSignature, keyEncipherment } = KeyUsageFlags;
  const certificate = await X509CertificateGenerator.createSelfSigned({
    name: "CN=kubernetes",
    keys,
    signingAlgorithm: RSA,
    notBefore: new Date(now - CLOCK_SKEW_MS),
    notAfter: new Date(now + LIFE_MS),
    extensions: [
      new BasicConstraintsExtension(true, 0, true),
      new KeyUsagesExtension(keyCertSign | digitalSignature | keyEncipherment, true),
      await SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { "tls.crt": `${certificate.toString("pem")}\n`, "tls.key": key };
}
