import { digest } from "#api/names";
import { agentDaemonSet } from "#deploy/agent";
import { AGENT } from "#deploy/pods";
import { type AgentSettings, agentSettings } from "#deploy/settings";
import { DaemonSet, type Workload } from "#kube/apps";
import { isConflict, messageOf } from "#kube/errors";
import { ServiceAccount } from "#kube/kinds";
import { keyOf, ownedBy } from "#kube/object";
import { containsJson } from "#kube/same";
import { defineFeature, type Watch } from "#runtime/feature";
import { optionalFlag, presetFlag, switchFlag } from "#runtime/flags";

const OwnDaemonSet: Watch<Workload> = { ...DaemonSet, local: true };
const OwnAccount: Watch = { ...ServiceAccount, local: true };
/** The API server adds defaults, so only a digest shows that a field has been taken out of the settings. */
const DIGEST_ANNOTATION = "berth.dev/spec-digest";

function parseSettings(text: string): AgentSettings {
  const { data, error } = agentSettings.safeParse(JSON.parse(text));
  if (data) return data;
  throw new Error(
    error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ")).join("\n"),
  );
}

export const agent = defineFeature({
  name: "agent",
  description: "Keeps the agents' DaemonSet, when --image is given",
  workers: 1,
  flags: {
    noAgent: switchFlag("Leave the agents to be deployed by other means, even with --image"),
    image: optionalFlag<string>("image", "The agents' image. Without it, the controller deploys no agents"),
    serviceAccountName: presetFlag<string>("name", "The agents' ServiceAccount, in --namespace", AGENT),
    agentSettings: presetFlag("json", "The agents' pod settings, as the chart's agent values", "{}", parseSettings),
  },
  isWanted: ({ noAgent, image }) => !noAgent && image !== undefined,
  watches: [OwnDaemonSet, OwnAccount],
  permissions: [{ kind: DaemonSet, local: true, verbs: ["create", "patch"] }],
  start(context, { image = "", serviceAccountName, agentSettings: settings }) {
    const { namespace, client, log, events } = context;
    const { metadata, spec } = agentDaemonSet({ namespace, image, serviceAccountName }, settings);
    const annotations = {
      ...metadata.annotations,
      [DIGEST_ANNOTATION]: digest(JSON.stringify(spec), 64),
    };
    let lastFailure = "";

    const queue = context.queue(async (key) => {
      // Owned by its account, the DaemonSet goes when berth is uninstalled, and is not made again.
      const account = context.cache(OwnAccount).get(keyOf({ namespace, name: serviceAccountName }));
      if (!account)
        return log.warn({ serviceAccountName }, "the agents' ServiceAccount does not exist; waiting for it");
      const wanted = {
        metadata: { ...metadata, annotations, ownerReferences: ownedBy(ServiceAccount, account) },
        spec,
      };
      if (containsJson(context.cache(OwnDaemonSet).get(key), wanted)) return;
      try {
        await client.apply(DaemonSet, wanted);
      } catch (error) {
        const message = `Cannot write the DaemonSet ${key}: ${messageOf(error)}`;
        if (!isConflict(error) && message !== lastFailure)
          events.warn(ServiceAccount, account.metadata, "DaemonSetRefused", message);
        lastFailure = message;
        throw error;
      }
    });
    const reconcile = () => queue.add(keyOf(metadata));
    context.on(OwnDaemonSet, reconcile);
    context.on(OwnAccount, reconcile);
    reconcile();
  },
});
