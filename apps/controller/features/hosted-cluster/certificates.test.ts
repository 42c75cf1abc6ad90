import { X509Certificate } from "node:crypto";
import { rootCertificates } from "node:tls";
import { expect, test } from "vitest";
import { certificatesIn } from "./certificates.js";

const [one, two] = rootCertificates.slice(0, 2).map((pem) => new X509Certificate(pem).toString());
const block = (type) => `-----BEGIN ${type}-----\nhunter22\n-----END ${type}-----\n`;

test("only the certificates are kept", () => {
  const text = `\ufeff# ours\n${one}${block("PRIVATE KEY")}${two}`.replaceAll("\n", "\r\n");
  expect(certificatesIn(text)).toBe(one + two);
});

test.each([
  ["no PEM certificate", block("PRIVATE KEY")],
  ["number 2 does not parse", one + block("CERTIFICATE")],
  ["number 1 does not parse", one.slice(0, 200)],
  ["larger than 256 KiB", one.repeat(500)],
])("refused: %s", (cause, text) => {
  expect(() => certificatesIn(text)).toThrow(cause);
});
