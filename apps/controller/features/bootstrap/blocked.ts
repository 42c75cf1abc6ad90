/** Why a config has no data yet. The message goes into its status, so it never quotes a Secret. */
export class Blocked extends Error {
  constructor(
    message: string,
    readonly reason:
      | "DataSecretGenerationFailed"
      | "WaitingForControlPlaneInitialization" = "DataSecretGenerationFailed",
  ) {
    super(message);
  }
}

export const waiting = (message: string): Blocked => new Blocked(message, "WaitingForControlPlaneInitialization");
