/** What host.c gives the prelude. No script can import it. */
declare module "host" {
  /** Sends a message, whose type is one of src/wire/script.h's. Throws if the value is not JSON. */
  export function send(type: number, id: number, value: unknown): void;

  /** Runs source in the global scope. `name` is what stack traces call it. */
  export function evaluate(source: string, name: string): any;

  /** As world_stage. */
  export function stage(nowMs: number, seed: number, mirrored: boolean): void;
}
