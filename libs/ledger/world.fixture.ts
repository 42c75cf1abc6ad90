// A model API server and controllers on it. Every request and every watch event is a step that a schedule orders.
import { IPPool, VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { formatAddress, toAddress } from "#ipam/address";
import { ApiError } from "#kube/errors";
import { sameJson } from "#kube/same";
import { claimedNics } from "./claim-demands.js";
import { Ledger } from "./ledger.js";

export const NETWORK = "default/lab";
const KINDS = ["pools", "blocks", "claims"];

export class Store {
  objects = { pools: new Map(), blocks: new Map(), claims: new Map() };
  history = { pools: [], blocks: [], claims: [] };
  now = Date.parse("2030-01-01T00:00:00Z");
  writes = 0;
  afterWrite = (_kind, _now, _before) => {};

  /** With a resourceVersion, a compare-and-swap; without, a create. */
  write(kind, object) {
    const { name, resourceVersion } = object.metadata;
    const before = this.objects[kind].get(name);
    if (resourceVersion && !before) throw new ApiError(404, "not found");
    if (resourceVersion !== before?.metadata.resourceVersion) throw new ApiError(409, "conflict");
    const version = String(++this.writes);
    const born = { namespace: "default", uid: version, creationTimestamp: new Date(this.now).toISOString() };
    const generation = (before?.metadata.generation ?? 0) + 1;
    const now = { ...object, metadata: { ...born, ...object.metadata, resourceVersion: version, generation } };
    this.objects[kind].set(name, now);
    this.history[kind].push({ name, now, before });
    this.afterWrite(kind, now, before);
    return now;
  }

  /** Creates an object, or replaces its spec. */
  put(kind, name, spec) {
    return this.write(kind, { metadata: { name }, ...this.objects[kind].get(name), spec });
  }

  delete(kind, name, departure = "deleted") {
    const before = this.objects[kind].get(name);
    if (!this.objects[kind].delete(name)) return;
    this.history[kind].push({ name, before, departure });
  }

  entries() {
    return [...this.objects.blocks.values()].flatMap(({ spec }) =>
      Object.entries(spec.entries).map(([address, entry]) => ({ address, ...entry })),
    );
  }
}

/** The real ledger, with the claims feature's loop in small. */
export class Controller {
  requests = [];
  claims = new Map();
  unreported = new Set();
  passDue = false;
  passing = false;
  retryAt = Infinity;
  crashed;

  constructor(store, allows = () => true) {
    this.store = store;
    const blockAt = (base) =>
      [...store.objects.blocks.values()].find(({ spec }) => spec.cidr === `${formatAddress(base)}/24`);
    this.ledger = new Ledger({
      clock: () => store.now,
      allows,
      schedule: () => {
        this.passDue = true;
      },
      storeFor: () => ({
        read: (base) => this.request(() => blockAt(base)),
        write: (block) => this.request(() => store.write("blocks", block)),
      }),
      liveVersion: (kind, { name }) =>
        this.request(() => store.objects[kind === IPPool ? "pools" : "claims"].get(name)?.metadata.resourceVersion),
    });
    this.ledger.track(Claim, (key) => this.unreported.add(key.split("/")[1]));
    this.cursor = Object.fromEntries(KINDS.map((kind) => [kind, store.history[kind].length]));
    for (const kind of KINDS) for (const [name, now] of store.objects[kind]) this.handle(kind, { name, now });
  }

  /** Reaching the server is one step, and the answer's way back another. */
  request(act) {
    return new Promise((resolve, reject) => {
      const timeOut = () => reject(new ApiError(504, "timed out"));
      this.requests.push((lost) => {
        if (lost) return timeOut();
        try {
          const result = act();
          this.requests.push((answerLost) => (answerLost ? timeOut() : resolve(result)));
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  handle(kind, { name, now, before, departure }) {
    if (kind === "pools") return this.ledger.poolChanged(`default/${name}`, now, before);
    if (kind === "blocks")
      return this.ledger.touch(NETWORK).replica.observe(toAddress((now ?? before).spec.cidr.split("/")[0]), now);
    this.claims.set(name, now);
    if (!now) return this.ledger.retract(Claim, { namespace: "default", name }, departure);
    this.ledger.declare(
      Claim,
      now.metadata,
      claimedNics(now).flatMap(({ demand }) => demand ?? []),
    );
    this.unreported.add(name);
  }

  /** What could happen next. A step takes whether the network loses it. */
  steps(stalled = []) {
    const steps = this.requests.map((_, i) => (lost) => this.requests.splice(i, 1)[0](lost));
    for (const kind of KINDS) {
      const event = this.store.history[kind][this.cursor[kind]];
      if (event && !stalled.includes(kind)) steps.push(() => this.deliver(kind, event));
    }
    if (!this.passing && (this.passDue || this.store.now >= this.retryAt)) steps.push(() => void this.pass());
    for (const name of this.unreported) steps.push(() => this.report(name));
    return steps;
  }

  deliver(kind, event) {
    this.cursor[kind]++;
    this.handle(kind, event);
  }

  async pass() {
    Object.assign(this, { passDue: false, passing: true, retryAt: Infinity });
    try {
      this.retryAt = this.store.now + ((await this.ledger.pass(NETWORK)).requeueAfterMs ?? Infinity);
    } catch (error) {
      if (!(error instanceof ApiError)) this.crashed = error;
      this.passDue = true;
    }
    this.passing = false;
  }

  report(name) {
    this.unreported.delete(name);
    const claim = this.claims.get(name);
    const nics =
      claim &&
      claimedNics(claim).map(({ identity, demand }) => ({
        identity,
        outcome: demand ? this.ledger.outcomeOf(demand) : {},
      }));
    if (!nics?.every(({ outcome }) => outcome)) return;
    const networkConfigs = nics.map(({ identity, outcome: { address, problem } }) => ({
      ...identity,
      allocatedIPAddress: address && formatAddress(address),
      reason: problem?.reason,
    }));
    if (sameJson(networkConfigs, claim.status?.networkConfigs)) return;
    // A conflict needs no retry: the newer version is on its way.
    this.request(() => this.store.write("claims", { ...claim, status: { networkConfigs } })).catch(
      ({ code }) => code === 504 && this.unreported.add(name),
    );
  }
}

export const flush = () => new Promise(setImmediate);

/** Runs without faults until nothing is left to do within a second. */
export async function settle(store, controllers, pick = (steps) => steps[0]) {
  for (let count = 0; count < 20_000; count++) {
    const steps = controllers.flatMap((controller) => controller.steps());
    for (const { crashed } of controllers) if (crashed) throw crashed;
    if (steps.length > 0) pick(steps)(false);
    else if (controllers.some(({ retryAt }) => retryAt <= store.now + 1000)) store.now += 250;
    else return;
    await flush();
  }
  throw new Error("the controllers never come to rest");
}
