/** The network that every server is given. The machine numbered n has the MAC `macOf(n)`. */
export const SITE = {
  cidr: "10.40.0.0/16",
  router: "10.40.0.1",
  serverIP: "10.40.0.2",
  /** perfdhcp plays a relay, and so needs an address. */
  relay: "10.40.0.3",
  start: "10.40.1.0",
  end: "10.40.255.254",
  leaseTime: 86_400,
};

export interface Server {
  pid: number;
  /** Each machine's address, if it is settled before the machine asks. */
  addresses?: Uint32Array;
  stop(): Promise<unknown>;
}
