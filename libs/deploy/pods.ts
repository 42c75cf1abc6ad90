// What both workloads have in common.
export const CONTROLLER = "berth-controller";
export const AGENT = "berth-agent";

export const labelsOf = (component: string) => ({
  "app.kubernetes.io/name": "berth",
  "app.kubernetes.io/component": component,
});

export const fromField = (name: string, fieldPath: string) => ({
  name,
  valueFrom: { fieldRef: { apiVersion: "v1", fieldPath } },
});

export const probes = {
  // /healthz never depends on the API server, so an outage restarts nothing.
  livenessProbe: {
    httpGet: { path: "/healthz", port: "http" },
    periodSeconds: 10,
    timeoutSeconds: 5,
    failureThreshold: 6,
  },
  readinessProbe: { httpGet: { path: "/readyz", port: "http" }, periodSeconds: 5, timeoutSeconds: 5 },
};

export const confined = (add?: string[]) => ({
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"], add },
  seccompProfile: { type: "RuntimeDefault" },
});
