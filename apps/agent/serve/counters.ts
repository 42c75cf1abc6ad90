/** Every reason for which a frame gets no answer. docs/dhcp.md explains each. */
const DROP_REASONS = [
  "UnknownMac",
  "SegmentShared",
  "OtherServer",
  "NotOffered",
  "NoAddress",
  "WrongSubnet",
  "ForeignRelay",
  "Declined",
  "Released",
  "StandingBy",
  "SiblingAnswered",
  "SiblingProbe",
  "OutOfTouch",
  "AddressInUse",
  "Busy",
  "NotARequest",
  "OtherDestination",
  "ArpNotForUs",
  "ServerIPHeld",
  "Malformed",
  "Fragment",
  "NotEthernet",
  "Bootp",
  "UnsupportedType",
  "TooLong",
  "BufferFull",
  "SendFailed",
] as const;

export type Drop = (typeof DROP_REASONS)[number];

/** Plain numbers for the packet path, read when /metrics is. */
export class Counters {
  received = 0;
  readonly answered = { OFFER: 0, ACK: 0, NAK: 0, ARP: 0 };
  standbyAnswers = 0;
  readonly dropped = Object.fromEntries(DROP_REASONS.map((reason) => [reason, 0])) as Record<Drop, number>;

  drop(reason: Drop | undefined): void {
    if (reason) this.dropped[reason]++;
  }
}
