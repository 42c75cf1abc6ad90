// Fetches helm, the kubelet and their like, and prints their folder for the PATH.
import { dirname } from "node:path";
import { fetchTools, tool } from "./tools.js";

await fetchTools();
console.log(dirname(tool("helm")));
