import json

import pytest
from click.testing import CliRunner

from metaopt.cli.main import main


class Commands:
    """Runs `metaopt` in this process."""

    def __call__(self, line, *more):
        result = CliRunner().invoke(main, [*line.split(), *more, "--no-plots", "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def one(self, options, *more):
        (estimate,) = self(f"estimate {options}", *more)["estimates"]
        return estimate

    def text(self, line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.output

    def refusal(self, line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code != 0
        return result.stderr


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()
