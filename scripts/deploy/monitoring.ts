import { labelsOf } from "#deploy/pods";
import { ruleFile } from "../monitoring/alerts.js";
import { dashboard } from "../monitoring/dashboard.js";
import { hole, render, when } from "./template.js";

/** For Prometheus and Grafana as they are. The chart reads them as files, since their braces are not Helm's. */
export const monitoringFiles = {
  "alerts.yaml": render([ruleFile]),
  "dashboard.json": `${JSON.stringify(dashboard, undefined, 2)}\n`,
};

const metadata = (name: string, preset = "dict") => ({
  name,
  namespace: hole(".Release.Namespace"),
  labels: hole(`merge (dict) .Values.monitoring.labels (${preset})`),
});

const podMonitor = (component: "controller" | "agent", instance: string) => ({
  apiVersion: "monitoring.coreos.com/v1",
  kind: "PodMonitor",
  metadata: metadata(`berth-${component}`),
  spec: {
    selector: { matchLabels: labelsOf(component) },
    podMetricsEndpoints: [
      { port: "http", relabelings: [{ action: "replace", sourceLabels: [instance], targetLabel: "instance" }] },
    ],
  },
});

export const monitoring = [
  ...when(hole(".Values.monitoring.podMonitor"), [
    podMonitor("controller", "__meta_kubernetes_pod_name"),
    podMonitor("agent", "__meta_kubernetes_pod_node_name"),
  ]),
  ...when(hole(".Values.monitoring.alerts"), [
    {
      apiVersion: "monitoring.coreos.com/v1",
      kind: "PrometheusRule",
      metadata: metadata("berth"),
      spec: hole('.Files.Get "files/alerts.yaml" | fromYaml'),
    },
  ]),
  ...when(hole(".Values.monitoring.dashboard"), [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: metadata("berth-dashboard", 'dict "grafana_dashboard" "1"'),
      data: { "berth.json": hole('.Files.Get "files/dashboard.json"') },
    },
  ]),
];
