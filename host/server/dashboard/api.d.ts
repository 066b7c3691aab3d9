// What the dashboard reads of the API's answers. `src/api` has them in full, with what each field means.

type Role = "ingest" | "query" | "read" | "deploy" | "admin" | "server-admin";
type Phase = "starting" | "active" | "draining" | "inactive" | "finished" | "halted" | "killed" | "deleted";
type Identity = { tenant: string; token: string; role: Role; node?: string };

interface Summary {
  name: string;
  status: Phase;
  reason: string | null;
  waiting: string[];
  revision: number;
  deployed_at: string;
  guarantee: string;
  tasks: number;
  queries: string[];
  nodes?: string[];
}
type Overview = Summary & { activity: Activity; bottleneck: string | null };
type Status = Summary & { components: { name: string; tasks: number; last_restart_reason: string | null }[] };

interface Activity {
  executed: number;
  emitted: number;
  failed: number;
  given_up: number;
  capacity: number;
  blocked: number;
  cpu_cores: number;
  execute_seconds: number | null;
  complete_seconds: number | null;
  queue_bytes: number;
  lag_records: number | null;
  lag_bytes: number | null;
}
type Point = Activity & { at: number };
type Latency = { mean: number; p50: number; p99: number };
type Reading = { counter: number } | { gauge: number } | { histogram: { count: number; sum: number } };
type Count =
  "executed" | "emitted" | "acked" | "failed" | "replayed" | "late" | "dead_letters" | "dropped" | "restarts";

interface Measures {
  activity: Activity;
  totals: Record<Count, number>;
  state_bytes: number;
  plugin_bytes: number;
  watermark: string | null;
}
interface Component extends Measures {
  name: string;
  kind: "spout" | "bolt" | "sink";
  tasks: number;
  execute_latency: Latency | null;
  complete_latency: Latency | null;
  skew: number | null;
  by_task: Measures[];
  metrics: Record<string, Reading>;
}
type Edge = { from: string; to: string; stream: string; grouping: string; by: string[]; tuples: number; rate: number };
type QueryMetrics = { name: string; requests: number; failed: number; rate: number; latency: Latency | null };

interface Metrics {
  activity: Activity;
  bottleneck: string | null;
  commit_latency: Latency | null;
  commit_age_seconds: number;
  stored_bytes: number | null;
  components: Component[];
  edges: Edge[];
  queries: QueryMetrics[];
}

type LogLine = { time: string; level: string; component: string; task: number; message: string };
type TapRow = { task: number; stream: string; values: unknown };
interface DeadLetter {
  number: number;
  at: string;
  component: string;
  task: number;
  reason: string;
  attempts: number;
  values: unknown;
  from: { component: string; stream: string } | null;
  origin: { component: string; partition: string; place: string | null } | null;
  can_replay: boolean;
}
type StateInfo = { name: string; key: string[]; sub_key: string | null; value: string };
type StateRow = { key: unknown[]; sub_key?: unknown; value: unknown };

interface Revision {
  revision: number;
  current: boolean;
  deployed_at: string;
  tasks: number;
  plugins: Record<string, string>;
  parallelism: Record<string, number>;
}
type Change = { kind: string; name: string; from: string | null; to: string | null };
type Deployed = { revision: number; changes: Change[]; notes: string[] };

type Held = "memory_bytes" | "stored_bytes" | "tasks" | "topologies";
interface Tenant {
  name: string;
  quotas: Record<Held | "cpu_cores" | "requests_per_second", number | null>;
  usage: Record<Held | "cpu_seconds" | "requests" | "requests_refused", number> & { cpu_throttled: boolean };
}

interface ClusterNode {
  name: string;
  status: "up" | "draining" | "drained" | "down";
  topologies: number;
  tasks: number;
  pinned: string[];
  cores: number;
  version: string;
}

// Newer than TypeScript's own library.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source?: string }) => unknown): unknown;
  rawJSON(text: string): object;
  isRawJSON(value: unknown): boolean;
}
