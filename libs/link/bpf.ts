/** A classic BPF instruction. A jump names the label to go to, and otherwise falls through. */
interface Instruction {
  label?: string;
  op: number;
  k: number;
  ifTrue?: string;
  ifFalse?: string;
}

const LOAD_WORD = 0x20;
const LOAD_HALF = 0x28;
const LOAD_BYTE = 0x30;
const LOAD_HALF_AFTER_X = 0x48;
const LOAD_X_WITH_IP_HEADER_LENGTH = 0xb1;
const EQUALS = 0x15;
const HAS_BITS = 0x45;
const RETURN = 0x06;

// Loads from these offsets read what the kernel knows about a frame, not its bytes.
const PACKET_TYPE = 0xfffff000 + 4;
const INTERFACE_INDEX = 0xfffff000 + 8;
const VLAN_TAG = 0xfffff000 + 44;
const VLAN_TAG_PRESENT = 0xfffff000 + 48;
const PACKET_OTHERHOST = 3;
const PACKET_OUTGOING = 4;

export const INSTRUCTION_SIZE = 8;

/** Incoming ARP, and UDP to either DHCP port. A tag may carry a priority but no VLAN: the port is in its VLAN already. */
export const DHCP_AND_ARP = assemble([
  { op: LOAD_WORD, k: PACKET_TYPE },
  { op: EQUALS, k: PACKET_OUTGOING, ifTrue: "drop" },
  { op: LOAD_WORD, k: VLAN_TAG_PRESENT },
  { op: EQUALS, k: 0, ifTrue: "ethertype" },
  { op: LOAD_WORD, k: VLAN_TAG },
  { op: HAS_BITS, k: 0x0fff, ifTrue: "drop" },
  { op: LOAD_HALF, k: 12, label: "ethertype" },
  { op: EQUALS, k: 0x0806, ifTrue: "accept" },
  { op: EQUALS, k: 0x0800, ifFalse: "drop" },
  { op: LOAD_BYTE, k: 14 + 9 }, // IP protocol
  { op: EQUALS, k: 17, ifFalse: "drop" },
  { op: LOAD_HALF, k: 14 + 6 }, // fragment offset: only a first fragment has ports
  { op: HAS_BITS, k: 0x1fff, ifTrue: "drop" },
  { op: LOAD_X_WITH_IP_HEADER_LENGTH, k: 14 },
  { op: LOAD_HALF_AFTER_X, k: 14 + 2 }, // UDP destination port
  { op: EQUALS, k: 67, ifTrue: "accept" },
  { op: EQUALS, k: 68, ifFalse: "drop" },
  { op: RETURN, k: 0xffffffff, label: "accept" },
  { op: RETURN, k: 0, label: "drop" },
]);

/** Frames for the host on this very interface. A socket is also shown those of the VLANs and macvlans above it. */
export function addressedTo(index: number): Buffer {
  return assemble([
    { op: LOAD_WORD, k: PACKET_TYPE },
    { op: EQUALS, k: PACKET_OTHERHOST, ifTrue: "drop" },
    { op: LOAD_WORD, k: INTERFACE_INDEX },
    { op: EQUALS, k: index, ifFalse: "drop" },
    { op: RETURN, k: 0xffffffff },
    { op: RETURN, k: 0, label: "drop" },
  ]);
}

/** The program that gives every frame one verdict. */
export function always(verdict: number): Buffer {
  return assemble([{ op: RETURN, k: verdict }]);
}

function assemble(program: Instruction[]): Buffer {
  const code = Buffer.alloc(program.length * INSTRUCTION_SIZE);
  program.forEach(({ op, k, ifTrue, ifFalse }, i) => {
    const distance = (to?: string): number => (to ? program.findIndex(({ label }) => label === to) - i - 1 : 0);
    const at = i * INSTRUCTION_SIZE;
    code.writeUInt16LE(op, at);
    code.writeUInt8(distance(ifTrue), at + 2);
    code.writeUInt8(distance(ifFalse), at + 3);
    code.writeUInt32LE(k, at + 4);
  });
  return code;
}
