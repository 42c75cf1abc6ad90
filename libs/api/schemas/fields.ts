import * as z from "zod";

export interface Rule {
  rule: string;
  message: string;
  /** Where the API server reports the error, relative to the object that carries the rule. */
  fieldPath?: string;
}

/** CEL validation, for `.meta()`. */
export const rules = (...list: Rule[]) => ({ "x-kubernetes-validations": list });

/** Server-side apply then tracks one owner for the whole value, not one for each key. */
export const atomic = { "x-kubernetes-map-type": "atomic" };

export const isIPv4 = (value: string) => `(isIP(${value}) && ip(${value}).family() == 4)`;
export const isIPv4CIDR = (value: string) => `(isCIDR(${value}) && cidr(${value}).ip().family() == 4)`;

// The length limits leave room for an IPv6 address, so that one gets the rule's message instead.
export const ipv4 = (field: string) =>
  z
    .string()
    .max(45)
    .meta(
      rules({
        rule: isIPv4("self"),
        message: `${field} must be an IPv4 address such as 10.20.0.1, without leading zeros or a /prefix`,
      }),
    );

export const ipv4CIDR = (field: string, ...more: Rule[]) =>
  z
    .string()
    .max(49)
    .meta(rules({ rule: isIPv4CIDR("self"), message: `${field} must be an IPv4 CIDR, such as 10.20.0.0/24` }, ...more));

export const matching = (maxLength: number, pattern: string, message: string, ...more: Rule[]) =>
  z
    .string()
    .max(maxLength)
    .meta(rules({ rule: `self.matches(r'^(${pattern})$')`, message }, ...more));

const HEX = "[0-9a-fA-F]";

export const macAddress = matching(
  32,
  `(${HEX}{2}[:-]){5}${HEX}{2}|(${HEX}{4}[.]){2}${HEX}{4}|${HEX}{12}`,
  "macAddress must be six bytes in hex, such as 52:54:00:12:34:56",
  {
    rule: "!self.matches('^.[13579bdfBDF]|^[0:.-]+$')",
    message: "macAddress must be a unicast address: not all zeros, and with an even first byte",
  },
);

export const dnsName = (field: string) =>
  matching(
    254,
    "[A-Za-z0-9_-]{1,63}([.][A-Za-z0-9_-]{1,63})*[.]?",
    `${field} must be a DNS name: letters, digits and dashes, at most 63 between dots`,
  );

export const networkName = (...more: Rule[]) =>
  matching(
    253,
    "([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/)?[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
    "networkName must be namespace/name or name, in lower case, such as default/lab",
    ...more,
  );

export const time = z.string().meta({ format: "date-time" });

export const labelSelector = z
  .object({
    matchLabels: z
      .record(z.string(), z.string())
      .optional()
      .describe("Labels that must all be present, with these values."),
    matchExpressions: z
      .array(
        z.object({
          key: z.string().max(317).describe("The label to test."),
          operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How to test it."),
          values: z.array(z.string().max(63)).optional().describe("The values for In and NotIn."),
        }),
      )
      .max(64)
      .optional()
      .describe("Tests that must all hold."),
  })
  .meta(atomic);

export const conditions = z
  .array(
    z.object({
      type: z.string().describe("What the condition is about."),
      status: z.enum(["True", "False", "Unknown"]).describe("Whether it holds."),
      reason: z.string().describe("The cause, as one word."),
      message: z.string().describe("The cause and what to do about it."),
      observedGeneration: z.int().optional().describe("The metadata.generation that this was computed from."),
      lastTransitionTime: time.describe("When the status last changed."),
    }),
  )
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] });

/** A common slip. An unknown field would be dropped in silence by any tool that does not validate strictly. */
export const mistake = (message: string) => ({
  description: `Do not set: ${message}.`,
  ...rules({ rule: "false", message }),
});
