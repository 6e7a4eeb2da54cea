"""What a failed call of git is reported as."""

import pytest

from orchestrator.workspace.git import Git, GitError


@pytest.mark.parametrize("options", [(), ("-c", "a.b=1", "-c", "a.c=2"), ("--literal-pathspecs",)])
def test_the_error_names_the_command_whatever_options_come_before_it(tmp_path, options):
    with pytest.raises(GitError, match="git ls-files failed"):
        Git(tmp_path)(*options, "ls-files", "--no-such-option")
