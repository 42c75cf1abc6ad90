import { setFlagsFromString } from "node:v8";

// The agent runs on every node and keeps little. Left alone, V8 grows its young generation by tens of MiB under
// load, for no gain in speed.
setFlagsFromString("--semi-space-growth-factor=1");
setFlagsFromString("--optimize-for-size");
// Optimizing undici's WebAssembly parser takes as much again, for a few requests a minute.
setFlagsFromString("--liftoff-only");
