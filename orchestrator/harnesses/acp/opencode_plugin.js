// Over ACP, OpenCode gives a cost only when its turn ends, the tokens of its last request only, and errors with no
// HTTP status. This adds the rest as it happens, so that a budget can stop a run and a wrong key pauses the harness.
export const AgentFlow = async () => {
  const tell = (update) =>
    process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: "_agent-flow/update", params: { update } })}\n`);
  let isRetrying = false;
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        const { tokens, cost, reason } = properties.part;
        const inputTokens = tokens.input + tokens.cache.read + tokens.cache.write;
        const usage = { inputTokens, outputTokens: tokens.output + tokens.reasoning, cachedReadTokens: tokens.cache.read };
        tell({ sessionUpdate: "token_usage", usage, _cost: cost, _is_cut_off: reason === "length" });
      } else if (type === "message.part.updated" && properties.part.type === "step-start" && isRetrying) {
        // Not sooner, since the failed request's text reaches the client after our word of its error.
        isRetrying = false;
        tell({ sessionUpdate: "_retry", _meta: { retry: true } });
      } else if (type === "session.error" && properties.error?.data) {
        const { message, statusCode } = properties.error.data;
        tell({ sessionUpdate: "_provider_error", message, status: statusCode });
      } else if (type === "session.status" && properties.status.type === "retry") {
        isRetrying = true;
        tell({ sessionUpdate: "_provider_error", message: properties.status.message, retries: true });
      }
    },
  };
};
