import * as z from "zod";
import { ipv4, matching, rules } from "./fields.js";

/** One DHCP option. Firmware does not join an option that comes in pieces. */
const MAX_FILE = 255;
/** For one machine. Its files are copied into an IPBlock, which must fit etcd with 256 such entries. */
const MAX_MACHINE_FILES = 512;

const path = (field: string) =>
  matching(MAX_FILE, "[!-~]*", `boot.${field} must be a file name or URL in ASCII, without spaces`);

const url = (field: string) =>
  matching(MAX_FILE, "(https?://[!-~]+)?", `boot.${field} must be an http:// or https:// URL in ASCII, without spaces`);

const fields = (text: Record<"address" | "path" | "url", (field: string) => z.ZodString>) =>
  z.object({
    nextServer: text.address("boot.nextServer").optional().describe("The TFTP server that has the files."),
    bios: text.path("bios").optional().describe("The file for PXE on an x86 BIOS."),
    uefiX64: text.path("uefiX64").optional().describe("The file for PXE on x64 UEFI."),
    uefiArm64: text.path("uefiArm64").optional().describe("The file for PXE on arm64 UEFI."),
    httpX64: text.url("httpX64").optional().describe("The URL for HTTP boot on x64 UEFI."),
    httpArm64: text.url("httpArm64").optional().describe("The URL for HTTP boot on arm64 UEFI."),
    ipxe: text.path("ipxe").optional().describe("The file or URL for iPXE. Default: that of its architecture."),
  });

const checked = fields({ address: ipv4, path, url });
const sizeOf = (field: string) => `(has(self.${field}) ? size(self.${field}) : 0)`;
const files = Object.keys(checked.shape).filter((field) => field !== "nextServer");

export const poolBoot = checked.meta(
  rules({
    rule: `has(self.nextServer) || ${["bios", "uefiX64", "uefiArm64"].map(sizeOf).join(" + ")} == 0`,
    message: "boot.nextServer is needed with bios, uefiX64 or uefiArm64: berth is not a TFTP server",
    fieldPath: ".nextServer",
  }),
);

export const machineBoot = checked.meta(
  rules({
    rule: `${files.map(sizeOf).join(" + ")} <= ${MAX_MACHINE_FILES}`,
    message: `boot of one machine takes at most ${MAX_MACHINE_FILES} characters of files in all: put shared ones on the pool`,
  }),
);

/** In berth's own kinds, which only copy what has been checked. */
export const copiedBoot = fields({ address: () => z.string(), path: () => z.string(), url: () => z.string() });
