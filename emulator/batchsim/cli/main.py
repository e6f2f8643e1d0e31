"""The `batchsim` command."""

import click

from batchsim.cli.env import env
from batchsim.cli.serve import serve


@click.group(commands=[serve, env])
def main() -> None:
    """An emulator of AWS Batch, Google Batch and Oracle Autonomous Linux jobs."""
