// The `dhcp` package has no types. These cover the parts that berth uses.
declare module "dhcp/lib/options.js" {
  export interface Definition {
    name: string;
    type: "IP" | "IPs" | "ASCII" | "Bool" | "Int32" | "UInt8" | "UInt8s" | "UInt16" | "UInt16s" | "UInt32";
    config?: string;
    attr?: string;
    enum?: Record<number, string>;
  }
  const options: { opts: Record<number, Definition> };
  export default options;
}

declare module "dhcp/lib/seqbuffer.js" {
  export default class SeqBuffer {
    constructor(buffer: Buffer);
    addIP(value: string): void;
    addInt32(value: number): void;
    addUInt8(value: number): void;
    addUInt16(value: number): void;
    addUInt32(value: number): void;
  }
}
