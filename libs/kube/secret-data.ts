import type { Secret } from "./kinds.js";

export const toBase64 = (text: string): string => Buffer.from(text).toString("base64");
export const fromBase64 = (base64: string): string => Buffer.from(base64, "base64").toString();

/** Texts as a Secret's `data`. */
export const encode = (texts: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, toBase64(text)]));

/** Empty if the Secret or the key is missing. */
export const textOf = (secret: Pick<Secret, "data"> | undefined, key: string): string =>
  fromBase64(secret?.data?.[key] ?? "");
