"""Every key of agent-flow.toml, with its default."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, StrictBool, model_validator

from orchestrator.config.commit import CommitConfig
from orchestrator.config.console import ConsoleConfig, NotifyConfig
from orchestrator.config.effort import EffortSetting
from orchestrator.config.evidence import EvidenceConfig
from orchestrator.config.fleet import FleetConfig, StoreConfig
from orchestrator.config.forge import ForgeConfig
from orchestrator.config.gates import Gate
from orchestrator.config.harness import BUILT_IN, OPENCODE, HarnessConfig
from orchestrator.config.machine import MachineConfig
from orchestrator.config.mcp import McpConfig
from orchestrator.config.review import ReviewConfig
from orchestrator.config.sandbox import SandboxConfig, WorkspaceConfig
from orchestrator.config.values import Count, Dollars, Name, Seconds, Table, Wait
from orchestrator.domain.changes import Risk, Trigger
from orchestrator.domain.panels import EvidenceRules, Reviewer, Rules


class AgentConfig(Table):
    harness: str | None = None
    model: str | None = None
    effort: EffortSetting | None = None


class ReviewerConfig(AgentConfig):
    name: Name
    lens: Name = "general"
    min_risk: Risk | None = None
    triggers: tuple[Trigger, ...] = ()
    two_pass: bool | None = None


class GardenerConfig(AgentConfig):
    enabled: bool = True


class PlannerConfig(AgentConfig):
    approve: bool = False
    """Whether each plan waits for the operator's approval."""


class LimitsConfig(Table):
    rounds: Count = 3
    repairs: Annotated[int, Field(ge=0, strict=True)] = 3
    parallel: Count = 4
    step_timeout: Seconds = 3600
    stall_timeout: Seconds = 600
    awaiting_approval: Annotated[int, Field(ge=0, strict=True)] = 25
    wait_for_overlap: StrictBool = True
    provider_retry: Seconds = 300
    step_output: Annotated[ByteSize, Field(gt=0)] = ByteSize(256 * 2**20)
    change_size: Annotated[ByteSize, Field(gt=0)] = ByteSize(16 * 2**20)
    min_free_disk: ByteSize = ByteSize(500 * 2**20)


class BudgetConfig(Table):
    task_usd: Dollars | None = None
    task_tokens: Count | None = None
    day_usd: Dollars | None = None
    day_tokens: Count | None = None


class RetentionConfig(Table):
    checkouts: Wait = 3 * 86400
    logs: Wait = 30 * 86400
    build_cache: ByteSize = ByteSize(4 * 2**30)


class PathsConfig(Table):
    protected: tuple[str, ...] = ()
    review_required: tuple[str, ...] = ()
    critical: tuple[str, ...] = ()
    medium: tuple[str, ...] = ()


class MergeConfig(Table):
    policy: Literal["ask", "never", "auto"] = "ask"
    method: Literal["squash", "merge"] = "squash"
    veto_window: Wait = 600


_ALL_TRIGGERS: tuple[Trigger, ...] = (
    "many_files", "auth", "public_api", "migration", "wire_format", "release", "security_label",
)  # fmt: skip
DEFAULT_PANEL = (
    ReviewerConfig(name="general"),
    ReviewerConfig(name="correctness", lens="correctness", triggers=_ALL_TRIGGERS),
    ReviewerConfig(name="robustness", lens="robustness", triggers=_ALL_TRIGGERS),
)


class Config(Table):
    base: str | None = None
    harnesses: dict[str, HarnessConfig] = Field(default_factory=dict)
    mcp: dict[str, McpConfig] = Field(default_factory=dict)
    planner: PlannerConfig | None = None
    implementer: AgentConfig = AgentConfig()
    tester: AgentConfig | None = None
    reviewer: AgentConfig = AgentConfig()
    """The harness, model and effort of every reviewer that names none."""
    reviewers: tuple[ReviewerConfig, ...] = DEFAULT_PANEL
    verifier: AgentConfig = AgentConfig()
    gardener: GardenerConfig = GardenerConfig()
    review: ReviewConfig = ReviewConfig()
    gates: tuple[Gate, ...] = ()
    evidence: EvidenceConfig = EvidenceConfig()
    workspace: WorkspaceConfig = WorkspaceConfig()
    limits: LimitsConfig = LimitsConfig()
    budget: BudgetConfig = BudgetConfig()
    retention: RetentionConfig = RetentionConfig()
    paths: PathsConfig = PathsConfig()
    merge: MergeConfig = MergeConfig()
    commit: CommitConfig = CommitConfig()
    forge: ForgeConfig | None = None
    console: ConsoleConfig = ConsoleConfig()
    notify: NotifyConfig = NotifyConfig()
    sandbox: SandboxConfig = SandboxConfig()
    store: StoreConfig = Field(default=StoreConfig(), exclude=True)
    """The store's URL may hold a password, so it is left out of the copy of the config that is saved with a task."""
    fleet: FleetConfig = FleetConfig()
    machine: MachineConfig = Field(default=MachineConfig(), exclude=True)
    """It is always read as it is now, and may not be sent to a fleet's other machines."""

    @model_validator(mode="before")
    @classmethod
    def _name_reviewers_after_their_lens(cls, data: object) -> object:
        if isinstance(data, dict) and isinstance(entries := data.get("reviewers"), list):
            named = [{"name": e.get("lens", "general")} | e if isinstance(e, dict) else e for e in entries]
            return data | {"reviewers": named}
        return data

    def harness(self, name: str) -> HarnessConfig:
        """A harness's table, with its kind filled in."""
        table = self.harnesses.get(name) or HarnessConfig()
        if name == OPENCODE and table.kind in (None, "acp") and not table.argv:
            return table.but(kind="acp", argv=(table.binary or OPENCODE, "acp"))
        implied = "command" if table.argv else next((kind for kind in BUILT_IN if kind == name), None)
        return table.but(kind=table.kind or implied)

    def with_agents(self, implementer: str, reviewer: str) -> Self:
        """A copy in which every role has a harness. These two are the defaults for roles that name none."""

        def filled(agent: AgentConfig, default: AgentConfig) -> dict[str, str | None]:
            effort: dict[str, str | None] = {"effort": agent.effort or default.effort}
            if agent.harness not in (None, default.harness):
                return effort
            return effort | {"harness": default.harness, "model": agent.model or default.model}

        usual = self.reviewer.but(harness=self.reviewer.harness or reviewer)
        writer = self.implementer.but(harness=self.implementer.harness or implementer)
        return self.but(
            planner=self.planner and self.planner.but(**filled(self.planner, writer)),
            implementer=writer,
            tester=self.tester and self.tester.but(**filled(self.tester, usual)),
            gardener=self.gardener.but(**filled(self.gardener, writer)),
            reviewer=usual,
            reviewers=tuple(entry.but(**filled(entry, usual)) for entry in self.reviewers),
            verifier=self.verifier.but(**filled(self.verifier, usual)),
        )

    def writer(self, role: str) -> AgentConfig:
        """The agent that edits the code in this role: the gardener, or else the implementer."""
        return self.gardener if role == "gardener" else self.implementer

    @property
    def agents(self) -> tuple[AgentConfig, ...]:
        """Every agent that a task may need."""
        optional = [
            (self.verifier, self.review.verify),
            (self.gardener, self.gardener.enabled),
            (self.planner, True),
            (self.tester, self.has_tester),
        ]
        usual = (self.implementer, *self.reviewers, *(agent for agent, wanted in optional if agent and wanted))
        fallbacks = (self.harnesses[agent.harness].fallback for agent in usual if agent.harness in self.harnesses)
        return (*usual, *(AgentConfig(harness=name) for name in fallbacks if name))

    @property
    def has_test_gate(self) -> bool:
        return self.evidence.enabled and any(gate.runs_tests for gate in self.gates)

    @property
    def has_tester(self) -> bool:
        """It is not paid for tests that nothing would run."""
        return self.tester is not None and self.has_test_gate

    @property
    def rules(self) -> Rules:
        return Rules(
            rounds=self.limits.rounds,
            repairs=self.limits.repairs,
            reviewers=tuple(
                Reviewer(name=r.name, min_risk=r.min_risk, triggers=r.triggers, two_pass=r.two_pass)
                for r in self.reviewers
            ),
            verify=self.review.verify,
            group_lines=self.review.group_lines,
            veto_window=self.merge.veto_window if self.merge.policy == "auto" else None,
            evidence=EvidenceRules(
                enabled=self.evidence.enabled,
                has_test_gate=self.has_test_gate,
                has_tester=self.has_tester,
                required=self.evidence.required,
            ),
            gates=_digest(self.workspace, *self.gates),
        )

    @property
    def path_rules(self) -> str:
        return _digest(self.paths)


def _digest(*tables: Table) -> str:
    """Keys at their defaults are left out, so that a release which adds one changes no digest."""
    return hashlib.sha256("".join(t.model_dump_json(exclude_defaults=True) for t in tables).encode()).hexdigest()[:16]
