import type { Part } from "../part.js";
import { drainer } from "./drainer.js";
import { endpoints } from "./endpoints.js";
import { node } from "./node.js";
import { upgrader } from "./upgrader.js";

export const machineParts: Part[] = [node, drainer, endpoints, upgrader];
