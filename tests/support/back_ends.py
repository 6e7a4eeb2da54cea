"""Runs a test on each sandbox back end. The `world` fixture reads the choice."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.sandbox.backends import BACKENDS
from orchestrator.sandbox.srt.settings import Plan
from tests.support.clis import BIN
from tests.support.marks import linux_only
from tests.support.world import require

BUBBLEWRAP = pytest.param("bwrap", marks=linux_only)


def on_each_back_end(*, srt_in_ci=False):
    """A start of srt costs half a second, so most of its cases are left to `make test-all`."""
    srt = pytest.param("srt", marks=[] if srt_in_ci else [pytest.mark.thorough])
    return pytest.mark.parametrize("back_end", [BUBBLEWRAP, srt])


def use_srt(world):
    """Puts srt and what it needs on the world's PATH, and has its configs choose it."""
    programs = [BIN / "srt", BIN / "node"]
    require("the pinned srt (make clis)", all(program.exists() for program in programs))
    if sys.platform == "linux":
        require("socat", socat := shutil.which("socat", path="/usr/bin:/usr/local/bin"))
        programs.append(Path(socat))
    for program in programs:
        (world.bin / program.name).symlink_to(program.resolve())
    world.back_end = "srt"
    world.configure()


def sandbox_of(world, **config):
    """The world's back end by itself, for a test that runs no task."""
    return BACKENDS[world.back_end](SandboxConfig(**config), world.repo, (), world.folder / "state")


def real_paths(world):
    """Where the latest run has the folders that bubblewrap would put at fixed paths."""
    if world.back_end != "srt" or not (specs := list(world.home.glob(".local/state/**/spec.json"))):
        return {}
    spec = json.loads(max(specs, key=lambda file: file.stat().st_mtime_ns).read_bytes())
    checkout, packet, *_ = Plan(*json.loads(spec["argv"][1])).read
    return {"/agent-flow/checkout": checkout, "/agent-flow/packet": packet}
