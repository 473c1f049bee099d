"""The commands that set a site up and give it models."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .config import config_option
from .options import FILE, FOLDER, broker_options, site_option

if TYPE_CHECKING:
    from ..core.broker import Broker


@click.command()
@click.argument("folder", type=FOLDER, default="site")
@click.option("--node", "nodes", multiple=True, metavar="ID", help="Add a node. Repeatable.")
@click.option(
    "--bridge", "bridges", multiple=True, metavar="NAME", help="Add a bridge. Repeatable."
)
@click.option("--host", help="The broker's name or address, as nodes see it.  [default: localhost]")
@click.option("--port", type=click.IntRange(1, 65535), help="The broker's port.  [default: 8883]")
@click.option("--site", metavar="NAME", help="The site's name.  [default: default]")
@click.option(
    "--authority", type=FOLDER, help="Where its authority is kept.  [default: FOLDER/authority]"
)
@config_option
def init(
    folder: Path,
    nodes: tuple[str, ...],
    bridges: tuple[str, ...],
    authority: Path | None,
    **chosen: str | int | None,
) -> None:
    """Write a site's configs and certificates into FOLDER. Run it again to add members."""
    from ..core.topics import level
    from ..ops.init import init

    new_acl = init(folder, nodes, authority, bridges, **chosen)

    def path(name: str) -> str:
        return shlex.quote(str(folder / name))

    click.echo("Ready. Copy each folder to its machine; keep authority/ to yourself. Then run:\n")
    if (profile := Path("/etc/apparmor.d/mosquitto")).exists():  # it would deny our folders
        local = profile.parent / "local" / profile.name
        click.echo(f"  sudo tee -a {local} < {path('broker/apparmor')}  # only once")
        click.echo(f"  sudo apparmor_parser -r {profile}")
    click.echo(f"  mosquitto -c {path('broker/mosquitto.conf')}")
    click.echo(f"  oddmote gateway --config {path('gateway/gateway.toml')}")
    for node in nodes:
        click.echo(f"  oddmote node --config {path(f'nodes/{level(node)}/node.toml')}")
    for bridge in bridges:
        config = path(f"bridges/{level(bridge)}/bridge.toml")
        click.echo(f"  oddmote bridge --config {config}  # once that file names its devices")
    if new_acl:
        click.echo(
            f"\n{path('broker/acl')} has changed. Give a running broker the new file and a SIGHUP, "
            "or it will go on with its old rules for bridges."
        )


@click.command()
@click.argument("path", metavar="[BUNDLE]", type=FILE, required=False)
@click.option("--node", "nodes", multiple=True, metavar="ID", help="Only this node. Repeatable.")
@click.option("--rollback", is_flag=True, help="Undo the last deployment.")
@click.option(
    "--wait",
    type=click.FloatRange(0, min_open=True),
    default=30,
    metavar="SECONDS",
    help="How long each step waits for answers.",
)
@broker_options()
@site_option
@config_option
def deploy(
    path: Path | None,
    nodes: tuple[str, ...],
    rollback: bool,
    wait: float,
    broker: "Broker",
    site: str,
) -> None:
    """Send a bundle to the nodes and the gateway. With no BUNDLE, show who runs what."""
    from ..core.bundle import Bundle
    from ..ops import deploy
    from ..ops.fleet import Fleet

    if path and rollback:
        raise click.UsageError("--rollback takes no BUNDLE.")
    bundle = path and Bundle.load(path)
    named = nodes or [spec.name for spec in (bundle.manifest.nodes if bundle else ())]
    with closing(Fleet(broker, site, named, wait)) as fleet:
        if bundle:
            deploy.deploy(fleet, bundle, nodes)
        elif rollback:
            deploy.roll_back(fleet, nodes)
        else:
            deploy.show(fleet)


COMMANDS = [init, deploy]
