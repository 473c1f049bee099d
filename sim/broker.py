"""An MQTT broker for simulations: amqtt in a child process, on a free loopback port."""

import asyncio
import logging
import resource
import socket
import subprocess
import sys
from collections.abc import Generator
from contextlib import contextmanager
from importlib.util import find_spec

from ..core.errors import OddmoteError
from ..core.link import Broker

HOST = "127.0.0.1"


def require_broker() -> None:
    """Only the child imports amqtt, and by then minutes may have gone on training."""
    if not find_spec("amqtt"):
        raise ModuleNotFoundError("No module named 'amqtt'", name="amqtt")


@contextmanager
def embedded_broker() -> Generator[Broker]:
    """The child ends when its input does, so it cannot outlive this process."""
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    # In a session of its own, Ctrl-C does not stop it before its clients have said goodbye.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        assert child.stdout
        if not (port := child.stdout.readline()):
            raise OddmoteError("the embedded broker did not start")
        try:
            yield Broker(HOST, int(port))
        finally:
            child.kill()


async def _serve() -> None:
    from amqtt.broker import Broker as Server

    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Server(config).start()
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)  # each node is a socket
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    logging.disable(logging.ERROR)
    asyncio.run(_serve())
