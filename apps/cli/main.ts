import { Command } from "commander";
import { messageOf } from "#kube/errors";
import { VERSION } from "#runtime/version";
import { demoCommand } from "./demo/command.js";

const berth = new Command("berth")
  .description("Addresses and DHCP for virtual and bare-metal machines, kept in Kubernetes")
  .version(VERSION)
  .showHelpAfterError("See berth --help.")
  .addCommand(demoCommand());

try {
  await berth.parseAsync();
} catch (error) {
  console.error(`berth: ${messageOf(error)}`);
  process.exit(1);
}
