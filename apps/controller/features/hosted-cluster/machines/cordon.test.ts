import { expect, test } from "vitest";
import { CORDON_MANAGER, CORDONED, hasOwnCordon } from "./cordon.js";

const wrote = (manager, field = "unschedulable") => ({ manager, fieldsV1: { "f:spec": { [`f:${field}`]: {} } } });
const noted = { [CORDONED]: "true" };

test.each([
  ["berth's", noted, [wrote(CORDON_MANAGER), wrote("kubectl", "taints")], true],
  ["berth's, on a Node with no record of writers", noted, undefined, true],
  ["an administrator's", {}, [wrote("kubectl")], false],
  ["an administrator's, on a Node with no record of writers", {}, undefined, false],
  ["one that was lifted and set again", noted, [wrote("kubectl")], false],
  ["one that another has applied too", noted, [wrote(CORDON_MANAGER), wrote("kubectl")], false],
  ["one that was taken over", {}, [wrote(CORDON_MANAGER)], false],
])("whose cordon: %s", (_name, annotations, managedFields, isOwn) => {
  expect(hasOwnCordon({ metadata: { annotations, managedFields } })).toBe(isOwn);
});
