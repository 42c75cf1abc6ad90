import { bundle, PROGRAMS } from "./bundle.js";

await bundle(PROGRAMS);
