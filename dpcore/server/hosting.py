"""Put a contest on a socket: in the foreground for a class, or in a thread for practice."""

import atexit
import ipaddress
import socket
import tempfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dpcore.errors import InputError
from dpcore.server.client import Client, Organiser
from dpcore.server.preparation import prepare

if TYPE_CHECKING:
    import uvicorn

LOOPBACK = "127.0.0.1"


def require_extra() -> None:
    missing = [name for name in ("fastapi", "uvicorn", "python_multipart") if not find_spec(name)]
    if missing:
        raise InputError(
            f"Hosting a contest needs dpcore's `server` extra ({', '.join(missing)} not found). "
            "Install dpcore again with it, as in: pip install '.[server]'"
        )


def listen(host: str, port: int) -> socket.socket:
    """A listening socket; port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, each small answer can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """What to type into a browser."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(folder: Path) -> "uvicorn.Server":
    import uvicorn

    from dpcore.server.app import create_app

    # With no log_config, only warnings and errors are shown, and the host's logging is untouched.
    config = uvicorn.Config(
        create_app(folder), log_config=None, ws="none", timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)


def host_in_thread(folder: Path, until: ExitStack) -> str:
    """Serve a prepared folder on a free loopback port until the stack closes. Gives the address."""
    listener = until.enter_context(listen(LOOPBACK, 0))
    address, server = address_of(listener), server_for(folder)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    until.callback(thread.join, 10)
    until.callback(setattr, server, "should_exit", True)
    return address


class Practice:
    """A private contest at `address`, where you are both `team` and `organiser`.

    `secret` signs the team in from a browser. `close()`, or leaving Python, deletes the contest.
    """

    def __init__(self, address: str, organiser: Organiser, secret: str, stack: ExitStack) -> None:
        self.address, self.organiser, self.secret = address, organiser, secret
        self.team = Client(address, secret)
        self._stack = stack
        atexit.register(stack.close)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Practice({self.address!r})"


def practice(
    opponents: Iterable[str] = ("cluster", "swap", "perturb"),
    *,
    dataset: str | None = None,
    customers: int | None = None,
    name: str = "You",
) -> Practice:
    """Start a contest on loopback against built-in anonymisers, by default on synthetic data."""
    require_extra()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dpcore-contest-")))
        secret = prepare(folder, dataset, customers) or ""
        address = host_in_thread(folder, stack)
        organiser = Organiser(address, secret)
        (team_secret,) = organiser.add_teams(name).values()
        for method in opponents:
            organiser.add_opponent(method)
        return Practice(address, organiser, team_secret, stack.pop_all())
