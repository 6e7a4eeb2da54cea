"""What is kept of each tool's cache. With the real tools: it saves work, and never hides a change."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from orchestrator.workspace.build_cache import BuildCache
from orchestrator.workspace.files import remove
from orchestrator.workspace.private_git import TreeEntry
from orchestrator.workspace.tool_caches import BuildPlace
from tests.support.runners import TOOLS
from tests.support.world import require

BUILT = ".cache/ccache/built"
PATH = f"{(TOOLS / 'compilers/bin').resolve()}:{os.defpath}"


@pytest.fixture
def cache(tmp_path):
    return BuildCache(tmp_path / "builds", 2**30)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9, 1e9))


@pytest.fixture
def check_out(tmp_path, cache):
    """A new checkout with a copy of the cache, always at one path. Its files are older than anything in the cache."""

    def check_out(files=None, *, home=None, has_fixed_paths=True):
        remove(folder := tmp_path / "step")
        entries = {
            name: TreeEntry("100644", hashlib.sha256(text.encode()).hexdigest()) for name, text in (files or {}).items()
        }
        place = BuildPlace(folder / "files", folder / "home", entries, has_fixed_paths)
        place.home.mkdir(parents=True)
        write(place.checkout, files or {})
        cache.copy_to(place)
        write(place.home, home or {})
        return place

    return check_out


def run(place, command):
    require(command, shutil.which(command.split()[0], path=PATH))
    env = {"HOME": str(place.home), "PATH": PATH}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["sh", "-c", command], cwd=place.checkout, env=env, text=True, **pipes).stdout


def crate(own, vendored):
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    return {
        ".cargo/config.toml": '[source]\ncrates-io.replace-with = "here"\nhere.directory = "vendor"\n',
        "Cargo.toml": package.format("app") + '[dependencies]\nsome-dep = "1"\n',
        "src/main.rs": f'fn main() {{ println!("{own} {{}}", some_dep::WORD); }}',
        "vendor/some-dep/.cargo-checksum.json": json.dumps({"files": {}}),
        "vendor/some-dep/Cargo.toml": package.format("some-dep"),
        "vendor/some-dep/src/lib.rs": f'pub const WORD: &str = "{vendored}";',
    }


def test_cargo_keeps_its_dependencies_and_builds_whatever_has_changed(cache, check_out):
    first = check_out(crate("old", "old"))
    assert "Compiling some-dep" in run(first, "cargo run --offline")
    cache.share(first)

    second = check_out(crate("new", "old"))
    assert not list(second.checkout.glob("target/**/app*"))
    assert "target" not in run(second, "git init -q && git status --porcelain")
    output = run(second, "cargo run --offline")

    assert "Compiling some-dep" not in output
    assert output.endswith("new old\n")
    assert run(check_out(crate("old", "new")), "cargo run --offline").endswith("old new\n")


def test_ccache_reuses_an_object_but_not_after_a_new_header_hides_the_old(cache, check_out):
    files = {
        "a.c": '#include "a.h"\nint main(void) { return CODE; }\n',
        "late/a.h": "#define CODE 1\n",
        "early/b.h": "",
    }
    build = "ccache -z >/dev/null; ccache cc -Iearly -Ilate -c a.c && cc a.o && ./a.out; echo $?; ccache --print-stats"
    first = check_out(files)
    run(first, build)
    cache.share(first)

    assert "\ncache_miss\t0\n" in run(check_out(files), build)
    assert run(check_out(files | {"early/a.h": "#define CODE 2\n"}), build).startswith("2\n")


@pytest.mark.thorough
def test_go_compiles_nothing_again_but_runs_every_test_again(cache, check_out):
    test = 'func TestA(t *testing.T) { if exec.Command("sh", "check.sh").Run() != nil { t.Fail() } }'
    files = {"go.mod": "module a\n", "a_test.go": f'package a\nimport ("os/exec"; "testing")\n{test}\n'}
    first = check_out(files | {"check.sh": "true"})
    assert run(first, "go test ./...").startswith("ok")
    cache.share(first)

    output = run(check_out(files | {"check.sh": "false"}), "go test -x ./...")

    assert "--- FAIL: TestA" in output
    assert "/compile " not in output


def test_gos_cache_goes_to_no_commit_with_other_c_headers(cache, check_out):
    cache.share(check_out({"a.go": "1", "include/a.h": "1"}, home={".cache/go-build/00/entry": "x"}))

    assert (check_out({"a.go": "2", "include/a.h": "1"}).home / ".cache/go-build/00/entry").exists()
    assert not (check_out({"a.go": "1", "include/a.h": "2"}).home / ".cache/go-build").exists()


def test_pre_commits_cache_is_used_only_where_every_home_has_one_path(cache, check_out):
    cache.share(check_out(home={".cache/pre-commit/db.db": "x"}))

    assert (check_out().home / ".cache/pre-commit/db.db").exists()
    assert not (check_out(has_fixed_paths=False).home / ".cache/pre-commit").exists()


def test_a_copy_shares_no_file_with_the_cache_and_links_stay_links(cache, check_out, tmp_path):
    write(tmp_path, {"outside/file": "not ours"})
    first = check_out(home={BUILT: "kept"})
    (first.home / ".cache/ccache/link").symlink_to(tmp_path / "outside")
    (first.home / ".cache/ccache/empty").mkdir()
    (first.home / ".cache/go-build").symlink_to(tmp_path / "outside")
    os.mkfifo(first.home / ".cache/ccache/fifo")
    cache.share(first)

    (check_out().home / BUILT).write_text("spoilt")

    home = check_out().home
    assert (home / BUILT).read_text() == "kept"
    assert sorted(path.name for path in home.glob(".cache/*/*")) == ["built", "empty", "link"]
    assert (home / ".cache/ccache/link").is_symlink()


def test_only_a_few_offers_wait_and_the_newest_that_landed_is_shared(cache, check_out):
    for number in range(5):
        cache.offer(check_out(home={BUILT: str(number)}), f"tree{number}")
        os.utime(cache.folder / f"offers/tree{number}", (number, number))
    assert sorted(path.name for path in cache.folder.glob("offers/*")) == ["tree2", "tree3", "tree4"]
    assert not (check_out().home / BUILT).exists()

    cache.share_landed(lambda: ["other", "tree3", "tree2"])

    assert (check_out().home / BUILT).read_text() == "3"
    assert [path.name for path in cache.folder.glob("offers/*")] == ["tree4"]


def test_a_cache_that_outgrows_its_limit_is_begun_afresh_but_only_by_a_change_that_lands(cache, check_out):
    small = BuildCache(cache.folder, 10)
    small.share(check_out(home={BUILT: "small"}))
    small.offer(check_out(home={BUILT: "far too large"}), "tree")
    assert (check_out().home / BUILT).read_text() == "small"

    small.share_landed(lambda: ["tree"])

    assert not (check_out().home / BUILT).exists()
    assert not small.needs_run_on_base()


def test_a_limit_of_nothing_turns_it_off_and_gc_removes_what_there_was(cache, check_out):
    cache.share(place := check_out(home={BUILT: "kept"}))
    off = BuildCache(cache.folder, 0)

    off.expire(86400)
    off.share(place)

    assert not cache.folder.exists()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("ending", [Killed, OSError])
@pytest.mark.parametrize(
    ("module", "name", "calls"), [(shutil, "copyfile", 1), (Path, "rename", 0), (Path, "rename", 1)]
)
def test_a_save_that_is_cut_short_leaves_a_whole_cache_or_none(
    cache, check_out, monkeypatch, module, name, calls, ending
):
    def saved():
        return [path.read_text() for path in check_out().home.glob(".cache/ccache/*")]

    cache.share(check_out(home={BUILT: "old", f"{BUILT}2": "old"}))
    newer = {BUILT: "newer", f"{BUILT}2": "newer"}
    place, real, left = check_out(home=newer), getattr(module, name), iter(range(calls))

    def until_the_end(*args):
        if next(left, None) is None:
            raise ending
        return real(*args)

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(module, name, until_the_end)
        cache.share(place)

    assert saved() in (["old", "old"], [])
    cache.share(check_out(home=newer))
    assert saved() == ["newer", "newer"]
    assert sorted(path.name for path in cache.folder.iterdir()) == ["born", "shared"]
