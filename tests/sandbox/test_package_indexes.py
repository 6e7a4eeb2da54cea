"""Projects with dependencies, from `init` to `done`, with real pip and npm and indexes that the test serves."""

import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.back_ends import on_each_back_end
from tests.support.first_use import initialize
from tests.support.web_server import fetch
from tests.support.world import PYTHON, require

COREPACK = shutil.which("corepack")
NODE = {name: shutil.which(name) for name in ("node", "npm")}


def wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("greeter.py", "WORD = 'hello'\n")
        archive.writestr("greeter-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n")
        archive.writestr(
            "greeter-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("greeter-1.0.dist-info/RECORD", "")
    return buffer.getvalue()


GREETER = {"package.json": b'{"name": "greeter", "version": "1.0.0"}', "index.js": b"exports.word = 'hello'"}


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def from_init_to_done(world, own_test):
    world.script(implementer=[{"sh": f"{own_test} && echo passed"}])

    initialize(world)
    task = world.run()

    assert world.calls("implementer")[0].output.endswith("passed\n")
    assert [gate["outcome"] for gate in task["gates"]] == ["passed"]
    assert task["round"] == 1
    assert task["refusals"] == []
    assert world.do("approve", 1)["status"] == "done"
    assert world.git("show", "--name-only", "--format=") == "greeting.txt"


@pytest.mark.thorough
@on_each_back_end()
def test_a_python_project_with_dependencies(world, site):
    name = "greeter-1.0-py3-none-any.whl"
    index = site({f"/{name}": wheel()})
    index.pages["/simple/greeter/"] = f'<a href="{index.url}/{name}">{name}</a>'
    (world.bin / "python3").symlink_to(PYTHON)
    (world.home / ".config/pip").mkdir()
    (world.home / ".config/pip/pip.conf").write_text(
        f"[global]\nindex-url = http://me:its-password@{index.host}/simple"
    )
    check = "assert greeter.WORD in open('greeting.txt').read()"
    test = f"import unittest, greeter\nclass Greeting(unittest.TestCase):\n def test(self): {check}"
    world.commit({"requirements.txt": "greeter\n", "test_greeting.py": test})

    from_init_to_done(world, "! grep -r its-password ~/.config && .venv/bin/python -m unittest")


@on_each_back_end()
def test_a_node_project_with_dependencies(world, site):
    require("node and npm", all(NODE.values()))
    registry = site({"/greeter.tgz": tarball(GREETER)})
    version = {"name": "greeter", "version": "1.0.0", "dist": {"tarball": f"{registry.url}/greeter.tgz"}}
    registry.pages["/greeter"] = json.dumps({"name": "greeter", "dist-tags": {}, "versions": {"1.0.0": version}})
    for name, program in NODE.items():
        if not (world.bin / name).exists():  # srt brings a Node.
            (world.bin / name).symlink_to(Path(program))
    (world.home / ".npmrc").write_text(f"registry={registry.url}\n//{registry.host}/:_authToken=its-token\n")
    package = {"scripts": {"test": "node test.js"}, "dependencies": {"greeter": "1.0.0"}}
    test = "require('assert')(require('fs').readFileSync('greeting.txt').includes(require('greeter').word))"
    world.commit({"package.json": json.dumps(package), "test.js": test})

    from_init_to_done(world, "! grep its-token ~/.npmrc && npm test")


@on_each_back_end()
def test_corepack_fetches_the_projects_yarn_from_the_users_registry(world, site):
    require("node, npm and corepack", all(NODE.values()) and COREPACK)
    registry = site({"/yarn.tgz": tarball({"bin/yarn.js": b"console.log('fetched')"})})
    registry.pages["/@yarnpkg/cli-dist/4.0.0"] = json.dumps({"dist": {"tarball": f"{registry.url}/yarn.tgz"}})
    for name, program in (NODE | {"corepack": COREPACK}).items():
        if not (world.bin / name).exists():  # srt brings a Node.
            (world.bin / name).symlink_to(Path(program))
    (world.home / ".npmrc").write_text(f"registry={registry.url}\n")
    world.commit({"package.json": '{"packageManager": "yarn@4.0.0"}'})
    world.script(implementer=[{"sh": "corepack yarn && cat ~/.yarnrc.yml"}])

    world.run()

    assert f'fetched\nnpmRegistryServer: "{registry.url}' in world.calls("implementer")[0].output


@on_each_back_end()
def test_the_host_that_an_index_keeps_its_files_on_is_found_by_asking_the_index(world, site):
    index, files, other = site(), site(), site()
    index.pages["/simple/pip/"] = f'<a href="{files.url}/pip.whl">pip.whl</a>'
    (world.bin / "python3").symlink_to(PYTHON)
    world.monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
    tries = "; ".join(fetch(server.url, through_proxy=True) for server in (files, other))
    world.script(implementer=[{"sh": tries}], reviewer=[{"sh": f"{tries}; {fetch(index.url, through_proxy=True)}"}])

    world.run()

    assert [len(server.requests) for server in (index, files, other)] == [1, 1, 0]


@on_each_back_end()
def test_an_index_on_disk_is_mounted_with_the_folder_that_its_pages_link_to(world):
    mirror = world.folder / "mirror"
    for name in ("one", "two"):
        for path, text in {
            f"simple/{name}/index.html": f'<a href="../../files/{name}/w#1">',
            f"files/{name}/w": name,
        }.items():
            (mirror / path).parent.mkdir(parents=True)
            (mirror / path).write_text(text)
    (mirror / "private").write_text("the mirror's own settings")
    (world.bin / "python3").symlink_to(PYTHON)
    world.monkeypatch.setenv("PIP_INDEX_URL", (mirror / "simple").as_uri())
    world.script(implementer=[{"sh": f"cat {mirror}/files/*/w {mirror}/private 2>/dev/null"}])

    world.run()

    assert world.calls("implementer")[0].output == "onetwo"
