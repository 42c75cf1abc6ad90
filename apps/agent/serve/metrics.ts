import { counter, gauge } from "#runtime/metrics";

export const framesReceived = counter("berth_frames_received_total", "DHCP and ARP frames that the agent has read.");
export const framesDropped = counter("berth_frames_dropped_total", "Frames that got no answer.", "reason");
export const answers = counter("berth_answers_total", "Answers sent: OFFER, ACK, NAK or ARP.", "type");
export const standbyAnswers = counter("berth_standby_answers_total", "Answers that this node gave as a stand-by.");
export const optionsOmitted = counter(
  "berth_dhcp_options_omitted_total",
  "Options that a client asked for and that did not fit its reply.",
);
export const inTouch = gauge("berth_agent_in_touch", "1 while the agent's watches work, 0 while its state may be old.");
export const knownMacs = gauge("berth_agent_known_macs", "MACs that hold an address on this node's networks.");
export const segmentReady = gauge(
  "berth_agent_segment_ready",
  "1 for a segment where the agent has a working port, else 0.",
  "interface",
  "vlan",
);
export const unsavedFiles = gauge("berth_agent_unsaved_files", "Files in --state-dir that could not be written.");
