import type { Feature } from "#runtime/feature";
import { ippool } from "./ippool/feature.js";
import { nodeState } from "./node-state/feature.js";
import { vmnetcfg } from "./vmnetcfg/feature.js";

export const features: Feature[] = [ippool, vmnetcfg, nodeState];
