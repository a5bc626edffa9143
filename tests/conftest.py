import pytest
from typer.testing import CliRunner

from robustmf.cli import app


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, with line ends as given, and return its path."""

    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture(scope="session")
def run():
    """Run a command in this process and return what it printed. Errors are raised."""

    def invoke(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke
