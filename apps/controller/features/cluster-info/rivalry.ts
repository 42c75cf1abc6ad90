const TURN_MS = 60_000;
const REMEMBER_MS = 3 * TURN_MS;

/** Two clusters under one name would overwrite each other without end. This slows that down, and has it said. */
export class Rivalry {
  private ownID?: string;
  private last?: { rival: string; at: number };

  wrote(clusterID: string | undefined): void {
    this.ownID = clusterID;
  }

  /** An ID that was there before this cluster first wrote is no rival's: the cluster may have been rebuilt. */
  mayOverwrite(storedID: string | undefined, now: number): boolean {
    if (!storedID || !this.ownID || storedID === this.ownID) return true;
    if (this.last && now - this.last.at < TURN_MS) return false;
    this.last = { rival: storedID, at: now };
    return true;
  }

  problems(now: number): string[] {
    if (!this.last || now - this.last.at > REMEMBER_MS) return [];
    return [
      `the cluster ${this.last.rival.slice(0, 64)} reports under this name too; give each its own --cluster-name`,
    ];
  }
}
