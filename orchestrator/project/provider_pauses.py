"""Pauses a harness when its provider refuses, and ends the pause when it answers again.

The repository's store has its own pauses, with their history. Each is also told to the machine's other repositories,
so that those which use the same credential wait too, and only one run among them all tries the provider again.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Pause
from orchestrator.harnesses.credential_ids import credential_id, default_harnesses
from orchestrator.logs import log
from orchestrator.machine.machine import Machine
from orchestrator.machine.pauses import SharedPause
from orchestrator.project.host import Host
from orchestrator.project.service import service


@service
class ProviderPauses:
    host: Host
    config: Callable[[], Config]

    @property
    def machine(self) -> Machine | None:
        """None in a fleet, whose workers may each have other credentials."""
        return None if self.host.is_shared else self.host.machine

    def all(self) -> dict[str | None, Pause]:
        """Every pause that holds here, the operator's too."""
        pauses = self.host.reader.pauses()
        shared = list(self._shared(with_ended=bool(pauses)))
        for harness, each in shared:
            own = pauses.get(harness)
            if each.ended_at and own and own.kind != "operator" and own.since < each.ended_at:
                del pauses[harness]
        for harness, each in shared:
            own = pauses.get(harness)
            if not each.ended_at and (own is None or (own.until and own.until < (each.pause.until or 0))):
                pauses[harness] = each.pause.but(harness=harness)
        return pauses

    def refused(self, pause: Pause) -> None:
        """Alerts once, however many tasks and repositories meet the same refusal."""
        current = self.all().get(pause.harness)
        if current is None:
            self.host.store.pauses.lift(lambda own: own.harness == pause.harness)  # Another repository has seen it end.
        if self.host.store.pauses.begin(pause, notifies=current is None or current.kind != pause.kind):
            log.warning(
                "harness paused", harness=pause.harness, kind=pause.kind, reason=pause.reason, until=pause.until
            )
        if self.machine and (credential := credential_id(self.config(), pause.harness or "")):
            self.machine.pauses.save(SharedPause(credential, pause, self.machine.repository))

    def answered(self, harness: str, asked_at: float) -> None:
        """A run that began before the pause proves nothing about it, so `asked_at` must be later."""
        if self.end(lambda p: p.harness == harness and p.kind != "operator" and p.since < asked_at):
            log.info("harness resumed", harness=harness)

    def end(self, which: Callable[[Pause], bool], actor: str = "supervisor") -> list[Pause]:
        ended = {pause.harness: pause for pause in self.host.store.pauses.lift(which, actor)}
        for harness, each in self._shared(for_operator=actor != "supervisor"):
            if self.machine and which(pause := each.pause.but(harness=harness)):
                ended.setdefault(harness, pause)
                self.machine.pauses.save(replace(each, ended_at=clock.now()))
                self.machine.wake()
        if ended:
            self.host.daemon.wake()
        return list(ended.values())

    def retry_at(self, harness: str, moment: float) -> None:
        self.host.store.pauses.retry_at(harness, moment)
        for name, each in self._shared():
            if self.machine and name == harness:
                self.machine.pauses.save(replace(each, pause=each.pause.but(until=moment)))

    def retry_logins(self) -> None:
        """A new process may have been given a new key, so a harness that could not sign in is tried at once."""
        for pause in self.all().values():
            if pause.harness and pause.kind == "auth":
                self.retry_at(pause.harness, clock.now())

    def note_credentials(self, config: Config) -> None:
        """A daemon's. The operator's shell may lack its keys, and must still see its pauses and end them."""
        if self.machine:
            self.machine.pauses.save_daemon_credentials(_credential_ids(config))

    def _shared(self, *, with_ended: bool = False, for_operator: bool = False) -> Iterator[tuple[str, SharedPause]]:
        """The machine's pauses, each with a harness here to which it applies.

        One model may be refused while another answers. So a pause stays with its own harness in the repository that
        met it, and elsewhere it spares a fallback that has the same credential. An operator ends the daemon's pauses
        and this repository's own, whatever keys their shell has.
        """
        if self.machine is None:
            return
        found = [each for each in self.machine.pauses.all() if with_ended or not each.ended_at]
        try:
            config = self.config() if found else None
        except SetupError:  # A broken config must not keep anybody from looking, or from pausing.
            return
        if config is None:
            return
        daemons = self.machine.pauses.daemon_credentials()
        ids = {name: own or daemons.get(name) for name, own in _credential_ids(config).items()}
        spared = {t.fallback for name, t in config.harnesses.items() if t.fallback and ids[t.fallback] == ids[name]}
        for each in found:
            is_ours = each.repository == self.machine.repository
            for name, credential in ids.items():
                is_same_harness = name == each.pause.harness
                may_end = for_operator and (daemons.get(name) == each.credential or (is_ours and is_same_harness))
                if (credential == each.credential or may_end) and (is_same_harness or not (is_ours or name in spared)):
                    yield name, each


def _credential_ids(config: Config) -> dict[str, str | None]:
    return {name: credential_id(config, name) for name in (*config.harnesses, *default_harnesses())}
