// oxlint-disable-next-line import/no-unassigned-import -- @peculiar/x509 does not load without it
import "reflect-metadata";
import { isIP } from "node:net";
import { Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from "@peculiar/x509";
import { type AltName, altName, dnsName } from "./names.js";

/** The names that a node's PEM request asks for, or what is wrong with it. */
export async function readRequest(pem: string, commonName: string): Promise<{ names: AltName[] } | { fault: string }> {
  // The signer reads the first block, and skips what it cannot decode. With one block, both read the same.
  const [, base64] =
    /^-----BEGIN CERTIFICATE REQUEST-----\s([\w+/=\s]+)-----END CERTIFICATE REQUEST-----$/.exec(pem.trim()) ?? [];
  if (!base64) return { fault: "it is not a single PEM certificate request" };
  try {
    return await inspect(new Pkcs10CertificateRequest(new Uint8Array(Buffer.from(base64, "base64"))), commonName);
  } catch {
    return { fault: "it cannot be parsed, or its key is of an unknown type" };
  }
}

async function inspect(request: Pkcs10CertificateRequest, commonName: string) {
  if (!(await request.verify())) return { fault: "its signature is not valid" };
  const subject = request.subjectName
    .toJSON()
    .flatMap((part) => Object.entries(part).flatMap(([type, values]) => values.map((value) => [type, value])));
  const has = (type: string, value: string) => subject.some((part) => part[0] === type && part[1] === value);
  if (subject.length !== 2 || !has("O", "system:nodes") || !has("CN", commonName))
    return { fault: `its subject is not exactly O=system:nodes, CN=${commonName}, the requester` };

  const [extension, ...others] = request.extensions;
  if (!(extension instanceof SubjectAlternativeNameExtension) || others.length > 0 || request.attributes.length > 1)
    return { fault: "it must have subject alternative names, and no other extension or attribute" };
  const names = extension.names.toJSON().filter(({ type, value }) => type === "dns" || (type === "ip" && isIP(value)));
  // The library drops names that it does not understand, so only the same bytes prove that there are no others.
  if (!Buffer.from(new SubjectAlternativeNameExtension(names).value).equals(Buffer.from(extension.value)))
    return { fault: "it has an alternative name that is neither a DNS name nor an IP address" };
  if (names.length === 0) return { fault: "it has no alternative name" };
  return { names: names.map(({ type, value }) => (type === "dns" ? dnsName(value) : altName(value))) };
}
