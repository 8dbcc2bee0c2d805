// An app: one tool, made of many calls to an upstream server. See docs/apps.md.
import { connection, defineTool } from "executor:app";
import * as z from "zod";

export default defineTool({
  description: "Adds up a list of numbers.",
  input: z.object({
    numbers: z.array(z.number()).min(1).max(100),
    unit: z.string().default("items").describe("What is being counted."),
  }),
  annotations: { readOnlyHint: true },
  connections: { calculator: connection("everything", { description: "Can add two numbers." }) },

  async handler({ numbers, unit }, { calculator }) {
    /**
     * Halves the list, and has both halves added at once.
     * @param {number[]} list
     * @returns {Promise<number>}
     */
    async function sum(list) {
      if (list.length === 1) return list[0];
      const middle = list.length >> 1;
      const [a, b] = await Promise.all([sum(list.slice(0, middle)), sum(list.slice(middle))]);
      const { content } = await calculator.get_sum({ a, b });
      return Number(content[0].text?.match(/is (\S+)\.$/)?.[1]);
    }
    return { total: await sum(numbers), unit };
  },
});
