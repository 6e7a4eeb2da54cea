"""Makes a checkout ready for a project's setup and gates."""

import hashlib
import re
from pathlib import Path

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.project.service import service
from orchestrator.review.risk.paths import is_lockfile, is_manifest
from orchestrator.workspace import populate
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.download_cache import DownloadCache
from orchestrator.workspace.private_git import PrivateGit


def download_cache(state: Path) -> DownloadCache:
    return DownloadCache(state / "downloads")


@service
class Provisioner:
    private_git: PrivateGit
    config: Config

    def populate(self, checkout: Checkout, commit: str) -> list[str]:
        """Add submodules, copied files and Git LFS content. Returns the LFS files that stay pointers."""
        workspace = self.config.workspace
        missing = populate.fill_submodules(checkout, commit) if workspace.submodules else []
        if missing and self.config.gates:
            raise SetupError(
                "no_submodule",
                f"the gates may need the submodule {listing(missing)}, and your checkout lacks its commit. Run "
                "`git submodule update --init --recursive`, or set submodules = false under [workspace].",
            )
        populate.copy_ignored(checkout, commit, workspace.copies)
        return populate.fill_large_files(checkout, commit)

    def setup_key(self, commit: str) -> str:
        """It changes when the setup has to run again: with its command, a manifest, or a script that it names."""
        command = self.config.workspace.setup or ""
        named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        entries = self.private_git.entries(commit).items()
        inputs = [(p, entry.blob) for p, entry in entries if p in named or is_manifest(p) or is_lockfile(p)]
        return hashlib.sha256(ascii((command, inputs)).encode()).hexdigest()[:12]
