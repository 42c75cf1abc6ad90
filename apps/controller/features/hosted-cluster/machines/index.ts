import type { Part } from "../part.js";

export const machineParts: Part[] = [];
