/** The module that hutch gives a bundle, for editors and type checkers. */
declare module "executor:app" {
  import type { output, ZodType } from "zod";

  /** What an upstream server's tool returns. */
  interface Result {
    content: { type: string; text?: string }[];
    structuredContent?: Record<string, unknown>;
  }

  type Server = Record<string, (args?: Record<string, unknown>) => Promise<Result>>;

  export function connection(integration: string, options?: { description: string }): Server;
  export function connections(integration: string, options?: { description: string }): Server[];

  export function defineTool<Input extends ZodType, Handles>(definition: {
    description: string;
    input: Input;
    output?: ZodType;
    annotations?: Record<string, boolean>;
    connections?: Handles;
    handler(input: output<Input>, handles: Handles): Promise<unknown>;
  }): unknown;
}
