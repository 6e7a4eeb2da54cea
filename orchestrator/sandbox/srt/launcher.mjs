// Starts one sandbox with srt's library. Its own command would not do: that exits with 0 when the program is killed by
// SIGTERM or SIGINT, so a killed gate would pass.
//
// Usage: node launcher.mjs LIBRARY RUN_FOLDER RUNNER_FD SCRIPT_FD
// The runner writes one line of settings to the first descriptor, and keeps it open for as long as it lives.
// On the second, a shell in the sandbox says that it is ready, and then reads the script that starts the program.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// The one variable that is kept is the mark by which the runner finds its processes.
const COMMAND = `/usr/bin/env -i AGENT_FLOW_RUN="$AGENT_FLOW_RUN" /bin/sh -c 'printf . >&3 && eval "$(command -p cat <&3)"' srt`;
// srt has no setting for these. Seatbelt's `(deny default)` does not cover asking about a process, so without the first
// two a step could read the keys in your other processes' environments. The third is for `>/dev/stderr` and `>(...)`.
const SEATBELT_RULES = `
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
(allow file-write-data (subpath "/dev/fd"))`;
const [library, runFolder, runnerFd, scriptFd] = process.argv.slice(2);

function withSeatbeltRules(command) {
  const changed = command.replace(/^\(deny default.*/m, (line) => line + SEATBELT_RULES);
  if (changed === command) throw new Error("this version writes a Seatbelt profile that agent-flow cannot add to");
  return changed;
}

const runner = new Socket({ fd: Number(runnerFd) });
runner.on("close", () => {
  try {
    rmSync(runFolder, { recursive: true });
  } finally {
    process.kill(0, "SIGKILL");
  }
});

try {
  const [line] = await once(createInterface({ input: runner }), "line");
  const { SandboxManager, SandboxRuntimeConfigSchema } = await import(pathToFileURL(library));
  await SandboxManager.initialize(SandboxRuntimeConfigSchema.parse(JSON.parse(line)));
  const wrapped = await SandboxManager.wrapWithSandbox(COMMAND);
  const command = process.platform === "darwin" ? withSeatbeltRules(wrapped) : wrapped;
  const child = spawn("/bin/sh", ["-c", `exec ${command}`], { cwd: "/", stdio: [0, 1, 2, Number(scriptFd)] });
  const [code, signal] = await once(child, "exit");
  process.exit(code ?? 128 + constants.signals[signal]);
} catch (error) {
  console.error(`srt: ${error.message}`);
  process.exit(1);
}
