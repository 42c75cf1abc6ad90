import { isIPv4 } from "node:net";
import { canonicalMac, isUnicast } from "#ipam/mac";

/** A static host as a file spells it. */
export interface RawHost {
  line: number;
  macs: string[];
  address?: string;
  name?: string;
  network?: string;
  /** The CIDR that it is listed under. */
  subnet?: string;
}

export interface Finding {
  line: number;
  /** An error leaves a host out. A note says what is done differently. */
  level: "error" | "note";
  message: string;
}

export class Findings {
  private readonly all: Finding[] = [];

  error(line: number, message: string): undefined {
    this.all.push({ line, level: "error", message });
  }

  note(line: number, message: string): undefined {
    this.all.push({ line, level: "note", message });
  }

  inOrder(): Finding[] {
    return this.all.toSorted((a, b) => a.line - b.line);
  }
}

/** Takes text with LF line ends. Throws if the file as a whole makes no sense. */
export type Parser = (text: string, findings: Findings) => RawHost[];

export const quote = (text: string): string => JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}...` : text);

/** Also with spaces between the bytes, or without their leading zeros, as dnsmasq and Kea allow. */
export function readMac(text: string): string | undefined {
  const bytes = text.split(/[-: ]/);
  return canonicalMac(bytes.length === 6 ? bytes.map((byte) => byte && byte.padStart(2, "0")).join(":") : text);
}

/** The host with canonical MACs and a plain address, unless one is wrong. */
export function checkHost(raw: RawHost, findings: Findings): RawHost | undefined {
  const faults: string[] = [];
  const macs = raw.macs.map((text) => {
    const mac = readMac(text);
    if (!mac) faults.push(`${quote(text)} is not a MAC, such as 52:54:00:12:34:56`);
    else if (!isUnicast(mac)) faults.push(`${mac} is not a unicast MAC`);
    return mac ?? text;
  });
  if (macs.length === 0) faults.push("there is no MAC, and berth knows a machine only by its MAC");
  const address = raw.address?.replace(/\/\d{1,2}$/, "");
  if (address !== undefined && !isIPv4(address))
    faults.push(`${quote(address)} is not an IPv4 address without leading zeros, such as 10.20.0.5`);
  for (const fault of faults) findings.error(raw.line, fault);
  return faults.length > 0 ? undefined : { ...raw, macs: [...new Set(macs)], address };
}
