"""`batchsim env`."""

import shlex
from urllib.parse import urlsplit

import click

from batchsim.cli.options import url_option

_EXAMPLES = """\b
Example:
  eval "$(batchsim env)"
  aws batch describe-job-queues
"""


@click.command(epilog=_EXAMPLES)
@url_option
def env(url: str) -> None:
    """Print the shell exports that point clients at a running server.

    They are for aws, the AWS SDKs, Terraform, gcloud and oci. Google's and Oracle's libraries need `batchsim run`.
    """
    from batchsim.server.remote import Remote
    from batchsim.server.routes import ControlError
    from batchsim.server.tokens import find_token, token_file
    from batchsim.testing.credentials import credential_variables
    from batchsim.testing.variables import client_variables

    changes = {}
    try:
        token = find_token(url)
        remote = Remote(url, token)
        changes = client_variables(remote.url, token)
        folder = token_file(url).with_name(f"clients-{urlsplit(url).port}")
        for private in (folder.parent, folder):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        changes |= credential_variables(folder, token)
        remote("clock")
    except (ControlError, OSError, ValueError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        # Also after a failure: `eval` ignores the exit code, and the user's next command would reach a real cloud.
        for name, value in changes.items():
            click.echo(f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}")
