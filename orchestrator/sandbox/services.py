"""Starts a project's services inside a step's own sandbox, where they end with the step."""

from collections.abc import Sequence
from shlex import quote

from orchestrator.config.sandbox import Service

_SCRIPT = """\
/bin/sh -c {run} >"$HOME"/{log} 2>&1 </dev/null &
service=$!
sleep {timeout} >/dev/null 2>&1 &
timer=$!
until /bin/sh -c {ready}; do sleep 0.1; done >/dev/null 2>&1 </dev/null &
waiter=$!
while sleep 0.05; kill -0 $waiter 2>/dev/null; do
  # A service that exits with 0 has put itself in the background.
  if ! kill -0 $timer 2>/dev/null || {{ ! kill -0 $service 2>/dev/null && ! wait $service; }}; then
    {{ tail -n 20 "$HOME"/{log}; echo {problem}; }} >&2
    kill $waiter 2>/dev/null
    {giving_up}
  fi
done
"""


def with_services(argv: Sequence[str], services: Sequence[Service], *, are_needed: bool) -> list[str]:
    """A command that starts the services, waits until they are ready, and then runs `argv`.

    Unless they `are_needed`, it goes on without one that fails. An implementer must, since it may have to fix it.
    """
    scripts = [
        _SCRIPT.format(
            run=quote(service.run),
            ready=quote(service.ready),
            log=quote(f"service-{service.name}.log"),
            timeout=f"{service.timeout:f}",
            problem=quote(f"The service {service.name} did not become ready (workspace.services)."),
            giving_up="exit 127" if are_needed else "break",
        )
        for service in services
    ]
    return ["/bin/sh", "-c", "".join(scripts) + 'exec "$@"', "services", *argv] if scripts else list(argv)
