// Loaded on first use, since most controllers never make a certificate.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import {
  BasicConstraintsExtension,
  ExtendedKeyUsage,
  ExtendedKeyUsageExtension,
  KeyUsageFlags,
  KeyUsagesExtension,
  SubjectAlternativeNameExtension,
  SubjectKeyIdentifierExtension,
  X509CertificateGenerator,
} from "@peculiar/x509";

const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1) };
const ECDSA = { name: "ECDSA", hash: "SHA-256", namedCurve: "P-256" };
const CLOCK_SKEW_MS = 300_000;
const LIFE_MS = 3650 * 86_400_000;

type Pair = Record<"tls.crt" | "tls.key", string>;

const validFrom = (now: number) => ({ notBefore: new Date(now - CLOCK_SKEW_MS), notAfter: new Date(now + LIFE_MS) });

/** A CA, or for service accounts a bare pair of keys, in PEM. WebCrypto works off the main thread. */
export async function generate(isAuthority: boolean, now: number): Promise<Pair> {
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
    ...validFrom(now),
    extensions: [
      new BasicConstraintsExtension(true, 0, true),
      new KeyUsagesExtension(keyCertSign | digitalSignature | keyEncipherment, true),
      await SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { "tls.crt": `${certificate.toString("pem")}\n`, "tls.key": key };
}

/** A server's pair, for clients that know the certificate itself. */
export async function selfSignedServer(dnsName: string, now: number): Promise<Pair> {
  const keys = await webcrypto.subtle.generateKey(ECDSA, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [dnsName] }],
    keys,
    signingAlgorithm: ECDSA,
    ...validFrom(now),
    extensions: [
      new BasicConstraintsExtension(false, undefined, true),
      new ExtendedKeyUsageExtension([ExtendedKeyUsage.serverAuth]),
      new SubjectAlternativeNameExtension([{ type: "dns", value: dnsName }]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { "tls.crt": `${certificate.toString("pem")}\n`, "tls.key": key };
}
