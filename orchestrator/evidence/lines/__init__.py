"""Which changed lines does no test notice? Plans the experiments, and adds up their answers."""
