import { ensureControlPlane } from "#sandbox/binaries";

export default function setup(): Promise<void> {
  return ensureControlPlane(console.log);
}
