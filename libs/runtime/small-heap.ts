import { setFlagsFromString } from "node:v8";

// Left alone, V8 sizes its heap by the machine, and lets garbage grow to several times what the daemons keep.
setFlagsFromString("--semi-space-growth-factor=1");
// This costs a third of the CPU in a burst, but without it memory climbs under churn.
setFlagsFromString("--optimize-for-size");
// Optimizing undici's WebAssembly parser takes tens of MiB, and gains nothing on a few large bodies.
setFlagsFromString("--liftoff-only");
