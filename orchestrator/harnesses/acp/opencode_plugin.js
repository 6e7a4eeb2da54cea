// Over ACP, OpenCode gives a cost only when its turn ends, the tokens of its last request only, and errors with no
// HTTP status. This adds the rest as it happens, so that a budget can stop a run and a wrong key pauses the harness.
export const AgentFlow = async () => {
  const tell = (update) =>
    process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: "_agent-flow/update", params: { update } })}\n`);
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        const { tokens, cost } = properties.part;
        const inputTokens = tokens.input + tokens.cache.read + tokens.cache.write;
        const usage = { inputTokens, outputTokens: tokens.output + tokens.reasoning, cachedReadTokens: tokens.cache.read };
        tell({ sessionUpdate: "token_usage", usage, _cost: cost });
      } else if (type === "session.error" && properties.error?.data) {
        const { message, statusCode } = properties.error.data;
        tell({ sessionUpdate: "_provider_error", message, status: statusCode });
      } else if (type === "session.status" && properties.status.type === "retry") {
        tell({ sessionUpdate: "_provider_error", message: properties.status.message, retries: true });
      }
    },
  };
};
