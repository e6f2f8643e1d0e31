"""`batchsim env`."""

import shlex

import click

from batchsim.cli.options import url_option


@click.command()
@url_option
def env(url: str) -> None:
    """Print the shell exports that point clients at a running server."""
    from batchsim.testing.variables import client_variables

    for name, value in client_variables(url).items():
        click.echo(f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}")
