// What the API answers with, as far as the dashboard reads it, and what it uses of xterm.js.

type Child = Node | string | number | false | null | undefined;
type Query = Record<string, string | undefined>;

interface Key {
  id: string;
  name: string;
  tenant: string;
  operator: boolean;
  kind: string;
  holds: string[];
  profiles: string[] | null;
  templates: string[] | null;
  created_at: string;
  expires_at: string | null;
}

interface Tenant {
  name: string;
  blocked: boolean;
  keys: number;
  sandboxes: number;
  snapshots: number;
  created_at: string;
}

interface Sandbox {
  id: string;
  tenant: string;
  state: "running" | "paused" | "stopped" | "ended";
  template: string;
  profile: string;
  workspace: string | null;
  metadata: Record<string, string>;
  cpus: number;
  memory_mb: number;
  disk_mb: number;
  timeout_s: number;
  started_at: string;
  ends_at: string | null;
  reason: string | null;
  usage: { cpu_percent: number; memory_bytes: number; disk_bytes: number } | null;
  actions: string[];
}

interface Sample {
  timestamp: string;
  cpuUsedPct: number;
  memUsed: number;
  diskUsed: number;
}

interface Entry {
  name: string;
  path: string;
  type: string;
  size: string;
  permissions: string;
  owner: string;
  modifiedTime: string;
  symlinkTarget?: string;
}

interface Template {
  templateID: string;
  buildID: string;
  names: string[];
  tags: string[];
  buildStatus: string;
  spawnCount: number;
  updatedAt: string;
}

/** What a page or a part of one is given. The signal is aborted when the user leaves it. */
interface View {
  root: HTMLElement;
  signal: AbortSignal;
  api: import("./api.js").Api;
  me: Key;
}

interface Xterm {
  cols: number;
  rows: number;
  open(parent: HTMLElement): void;
  loadAddon(addon: object): void;
  write(data: string | Uint8Array, done?: () => void): void;
  focus(): void;
  dispose(): void;
  onData(listener: (data: string) => void): void;
  onBinary(listener: (data: string) => void): void;
  onResize(listener: () => void): void;
  attachCustomKeyEventHandler(handler: (event: KeyboardEvent) => boolean): void;
}

declare const Terminal: new (options: object) => Xterm;
declare const FitAddon: { FitAddon: new () => { fit(): void } };
