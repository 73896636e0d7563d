"""`treequest watch`."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from treequest.cli.searches import checkpoint_argument, chosen_search, task_option
from treequest.cli.terminal import echo, errors_as_messages
from treequest.vis.server import Updates, WatchServer


@click.command()
@checkpoint_argument
@task_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--open", "open_", is_flag=True, help="Open the page in a browser.")
def watch(checkpoint: Path, task: str | None, port: int, open_: bool) -> None:
    """Serve the viewer, and update it as results arrive. Only this machine can reach it."""
    with errors_as_messages():
        updates = Updates(checkpoint)
        search = None if task is None else chosen_search(updates.file, task)
    try:
        server = WatchServer(updates, port)
    except OSError as error:
        raise click.ClickException(f"cannot listen on port {port}: {error}") from error
    with server, suppress(KeyboardInterrupt):
        url = server.url + (f"#{search.number}" if search else "")
        echo(f"Watching {checkpoint} at {url} (Ctrl-C to stop)")
        if open_:
            # A browser that runs in the terminal does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.serve_forever()
