"""Plans the experiments that show what a change's tests prove, and reads their results. It does no I/O."""
