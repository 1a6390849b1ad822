"""Background servers, which outlive the command that started them.

Each holds a lock on its pid file for as long as it lives, so a stale file never names another process.
"""

import fcntl
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpufleet.base.errors import UserError
from gpufleet.base.waiting import wait_until

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def start(self, command: Sequence[object], env: Mapping[str, str] | None = None) -> None:
        with self.pid_file.open("w") as pid_file, self.log.open("a") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = subprocess.Popen(
                list(map(str, command)),
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(process.pid))

    def is_running(self) -> bool:
        try:
            with self.pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def stop(self) -> None:
        """Nothing in the sandbox is kept, so nothing needs a clean shutdown."""
        if self.is_running():
            with suppress(ProcessLookupError):
                os.killpg(int(self.pid_file.read_text()), signal.SIGKILL)
            wait_for(f"{self.name} to stop", lambda: not self.is_running())

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        wait_for(f"{self.name} to start; see {self.log}", lambda: not self.is_running() or is_ready())
        if not self.is_running():
            raise UserError(f"the sandbox's {self.name} did not start:\n{self.log.read_text()[-2000:]}")


def servers_under(folder: Path) -> list[Server]:
    """The outer ones first, since they start the others."""
    files = sorted(folder.rglob("*.pid"), key=lambda path: len(path.parts))
    return [Server(path.parent, path.stem) for path in files]


def stop_all(folder: Path) -> None:
    while running := [server for server in servers_under(folder) if server.is_running()]:
        running[0].stop()


def wait_for(what: str, is_done: Callable[[], object], seconds: float = 120) -> None:
    if not wait_until(is_done, seconds, every=0.25):
        raise UserError(f"timed out after {seconds:.0f} s of waiting for {what}.")


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [int(each.getsockname()[1]) for each in sockets]
    for each in sockets:
        each.close()
    return ports
