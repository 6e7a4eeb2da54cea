"""C and C++ projects, with CMake and CTest or with Meson. The gate builds too, so it never tests an old build."""

import re

from orchestrator.config.detection.build import Build, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, is_installed
from orchestrator.config.gates import BUILD_FOLDER

_TESTS_OPTION = re.compile(
    r"(?!.*(DISABLE|SKIP|NO_|WITHOUT|FUZZ))((\w+_)?(BUILD|ENABLE|WITH)_|[A-Z0-9]+_)?(UNIT_?)?TEST(S|ING)?", re.I
)


def detect(files: ProjectFiles) -> Build | None:
    """Of two that have tests, the one that is installed, and then the one that the project's CI runs."""
    found = [build for build in (_cmake(files), _meson(files)) if build]
    return max(found, key=lambda build: (is_installed(build.needs[0]), files.ci_runs(build.needs[0])), default=None)


def _cmake(files: ProjectFiles) -> Build | None:
    code = files.code("CMakeLists.txt", "cmake/*.cmake") if files.has("CMakeLists.txt") else ""
    # Only these let CTest find the tests from the top of the build.
    if not re.search(r"\b(enable_testing\s*\(|include\s*\(\s*CTest\s*\))", code, re.I):
        return None
    options = re.findall(r'\boption\s*\(\s*(\w+)\s+"[^"]*"\s*([^\s)]*)', code, re.I)
    off = dict.fromkeys(name for name, value in options if _TESTS_OPTION.fullmatch(name) and value.upper() != "ON")
    test = in_turn(
        f"cmake -S . -B {BUILD_FOLDER}" + "".join(f" -D{name}=ON" for name in off),
        f"cmake --build {BUILD_FOLDER} --parallel 4",
        f"ctest --test-dir {BUILD_FOLDER} --output-on-failure --no-tests=error",
    )
    return Build(test, needs=("cmake",))


def _meson(files: ProjectFiles) -> Build | None:
    code = files.code("meson.build", "*/meson.build", "*/*/meson.build") if files.has("meson.build") else ""
    if not re.search(r"(?m)^\s*test\s*\(", code):
        return None
    options = re.findall(
        r"\boption\s*\(\s*'([\w-]+)'(?:'[^']*'|[^')])*?value\s*:\s*(false|'disabled')",
        files.code("meson.options", "meson_options.txt"),
    )
    turned_on = "".join(
        f" -D{name}={'true' if value == 'false' else 'enabled'}"
        for name, value in options
        if _TESTS_OPTION.fullmatch(name.replace("-", "_"))
    )
    test = in_turn(f"meson setup {BUILD_FOLDER}{turned_on}", f"meson test -C {BUILD_FOLDER} --print-errorlogs")
    return Build(test, needs=("meson",))
