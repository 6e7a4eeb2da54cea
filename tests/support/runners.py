"""Real test runners for a world's gates. `make runners` installs the pinned ones."""

import os
import shutil
import sys
from pathlib import Path

from tests.support.clis import BIN
from tests.support.world import ROOT, require

TOOLS = ROOT / "tests/runners/.tools"
_PATH = os.environ["PATH"]
_FOLDERS = {
    "python": [Path(sys.prefix, "bin")],
    "node": [BIN.parent / "node/bin", TOOLS / "js/node_modules/.bin"],
    "go": [TOOLS / "compilers/bin"],
    "rust": [TOOLS / "compilers/bin"],
}
_SYSTEM = {"python": ["make"], "node": ["npm"], "go": [], "rust": ["cc", "ld"]}


def provide(world, language):
    """Puts the language's runners on the world's PATH."""
    folders = [folder.resolve() for folder in _FOLDERS[language]]
    require(f"the pinned runners for {language} (make clis runners)", all(folder.exists() for folder in folders))
    for name in _SYSTEM[language]:
        found = shutil.which(name, path=_PATH)
        require(name, found)
        (world.bin / name).symlink_to(found)
    world.monkeypatch.setenv("PATH", ":".join(map(str, [world.bin, *folders])))
