import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from metaopt.cli.main import main


class Cli:
    """Runs `metaopt` in this process, in an empty folder."""

    def __call__(self, words, status=0):
        result = CliRunner().invoke(main, shlex.split(words), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def solve(self, words, status=0):
        """The JSON document of a solve without plots."""
        return json.loads(self(f"solve {words} --json --no-plots", status).stdout, parse_constant=pytest.fail)

    def refusal(self, words, status=1):
        result = self(words, status)
        assert result.stdout == "" and result.stderr.count("Error: ") >= 1 and "Traceback" not in result.stderr
        return result.stderr

    def write(self, name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # restores the path, to which a user's file adds its folder
    return Cli()
