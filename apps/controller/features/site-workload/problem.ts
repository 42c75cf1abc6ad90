const MAX_MESSAGE = 768;

/** Why one site cannot have the current spec. It keeps what it has. */
export class Problem extends Error {
  constructor(
    readonly reason: "InvalidSpec" | "BadOverride" | "Refused" | "NameTaken" | "SiteMissing",
    message: string,
  ) {
    // The API server puts the field first and the cause last, and may quote a whole spec between them.
    const half = MAX_MESSAGE / 2;
    super(message.length > MAX_MESSAGE ? `${message.slice(0, half)}...${message.slice(-half)}` : message);
  }
}
