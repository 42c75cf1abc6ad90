import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundle, PROGRAMS, ROOT } from "./bundle.js";
import { notices } from "./notices.js";

writeFileSync(join(ROOT, "dist/THIRD-PARTY-NOTICES.txt"), notices(await bundle(PROGRAMS)));
