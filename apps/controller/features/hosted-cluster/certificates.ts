import { X509Certificate } from "node:crypto";

const MAX_KIB = 256;

/** The certificates in a PEM text, and nothing else of it. No error quotes the text. */
export function certificatesIn(text: string): string {
  if (text.length > MAX_KIB * 1024) throw new Error(`it is larger than ${MAX_KIB} KiB`);
  const blocks = text.split("-----BEGIN CERTIFICATE-----").slice(1);
  if (blocks.length === 0) throw new Error("it holds no PEM certificate");
  const written = blocks.map((block, index) => {
    const [, base64 = ""] = /^([^-]*)-----END CERTIFICATE-----/.exec(block) ?? [];
    try {
      return new X509Certificate(Buffer.from(base64, "base64")).toString();
    } catch {
      throw new Error(`its certificate number ${index + 1} does not parse`);
    }
  });
  return written.join("");
}
