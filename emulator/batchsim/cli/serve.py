"""`batchsim serve`."""

import signal
import threading
from typing import Any

import click

from batchsim.cli.options import DEFAULT_PORT, engine_options, option, start_engine


@click.command()
@option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@option("--port", default=DEFAULT_PORT, show_default=True, help="The HTTP port; 0 picks a free one.")
@engine_options
def serve(host: str, port: int, **settings: Any) -> None:
    """Serve every cloud and the control API."""
    from batchsim.server.listeners import Listeners

    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    engine = start_engine(**settings)
    try:
        listeners = Listeners(engine, host, port)
    except OSError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"batchsim is serving at {listeners.url}")
    stopped.wait()
    listeners.close()
    engine.close()
