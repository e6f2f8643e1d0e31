import pytest
from click.testing import CliRunner

from batchsim.cli.main import main


@pytest.fixture
def cli(server):
    """Runs a command against `server`."""
    return lambda *arguments: CliRunner().invoke(
        main, list(map(str, arguments)), env={"BATCHSIM_URL": server.url}, catch_exceptions=False, color=True
    )
