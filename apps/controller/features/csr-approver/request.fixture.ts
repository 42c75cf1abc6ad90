import { execFileSync } from "node:child_process";

export const SERVING_USAGES = ["digital signature", "server auth"];

/** A request as openssl makes it, in the base64 that `spec.request` takes. */
export function pkcs10(node: string, altNames: string, { subject = "", key = "ec", more = [] as string[] } = {}) {
  const pem = execFileSync(
    "openssl",
    [
      ..."req -new -noenc -keyout - -newkey".split(" "),
      ...(key === "ec" ? ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] : [key]),
      "-subj",
      subject || `/O=system:nodes/CN=system:node:${node}`,
      ...[...(altNames ? [`subjectAltName=${altNames}`] : []), ...more].flatMap((extension) => ["-addext", extension]),
    ],
    { encoding: "utf8", stdio: "pipe" },
  );
  return btoa(pem.slice(pem.indexOf("-----BEGIN CERTIFICATE REQUEST")));
}
