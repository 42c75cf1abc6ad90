import { MAX_PROVIDER_ID } from "#api/names";
import { placeholderUuidIn } from "./uuid.js";

/** Each placeholder, and where its value comes from. */
const ORIGINS = {
  nodeName: "--node-name",
  systemUUID: "/sys/class/dmi/id/product_uuid, which only root can read",
  serial: "/sys/class/dmi/id/product_serial, which only root can read",
  machineID: "/etc/machine-id under --host-root",
};
type Name = keyof typeof ORIGINS;

const PLACEHOLDER = /\{([^{}]*)\}/g;
const FILLER =
  /^(to be filled.*|default string|(system|chassis) serial.*|not (specified|applicable|available|present|settable)|none|n\/?a|unknown|invalid|empty|o\.?e\.?m\.?|uninitialized|0?1234567(8|89|890)?|(?<same>.)\k<same>*)$/i;

const namesIn = (template: string) => [...template.matchAll(PLACEHOLDER)].map(([, name]) => name as Name);

/** The chart's schema has this rule too, so Go must be able to read it. `[!-z|~]` is visible ASCII but for braces. */
export const OPTIONAL_TEMPLATE = new RegExp(
  String.raw`^(\s*[A-Za-z][-+.A-Za-z0-9]*://([!-z|~]|\{(${Object.keys(ORIGINS).join("|")})\})+\s*)?$`,
);

/** Throws the cause if `text` is no template. */
export function checkTemplate(text: string): string {
  const template = text.trim();
  const unknown = namesIn(template).find((name) => !Object.hasOwn(ORIGINS, name));
  if (unknown !== undefined) {
    const known = Object.keys(ORIGINS).map((name) => `{${name}}`);
    throw new Error(`{${unknown}} is not one of ${known.join(", ")}`);
  }
  if (/[{}]/.test(template.replace(PLACEHOLDER, ""))) throw new Error(`"${template}" has a brace without its partner`);
  if (!template || template.length > MAX_PROVIDER_ID || !OPTIONAL_TEMPLATE.test(template))
    throw new Error(`"${template}" is not ${FORM}, such as metal://rack1/{nodeName}`);
  return template;
}

export const FORM = `provider://name in at most ${MAX_PROVIDER_ID} ASCII characters without spaces`;

export const isWellFormed = (providerID: string): boolean =>
  providerID.length <= MAX_PROVIDER_ID && /^[a-z][-+.a-z0-9]*:\/\/[!-~]+$/i.test(providerID);

export function fillTemplate(
  template: string,
  values: Partial<Record<Name, string>>,
): { providerID?: string; problem?: string } {
  for (const name of namesIn(template)) {
    const value = values[name];
    if (!value) return { problem: `This host has no {${name}}. Check ${ORIGINS[name]}, or change the template.` };
    if (name !== "nodeName" && (FILLER.test(value) || placeholderUuidIn(value)))
      return { problem: `{${name}} is "${value}", a placeholder that many machines share. Use {nodeName} instead.` };
  }
  const providerID = template.replace(PLACEHOLDER, (_, name: Name) => encodeURIComponent(values[name] ?? ""));
  if (providerID.length <= MAX_PROVIDER_ID) return { providerID };
  return { problem: `The ID would be longer than ${MAX_PROVIDER_ID} characters. Shorten the template.` };
}
