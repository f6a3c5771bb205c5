"""The embedded Postgres."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import psycopg

from ponder.errors import PonderError
from ponder.settings import Settings
from ponder_service.local.folders import private_folder
from ponder_service.local.programs import POSTGRES, program_folder
from ponder_service.local.server import HOST, SharedServer

_CLUSTER = "{cluster}"
"""Stands in a command for the cluster's folder, as the server's account can reach it."""


class Postgres(SharedServer):
    name = "Postgres"
    stop_signal = signal.SIGINT  # its fast shutdown, which does not wait for clients

    def __init__(self, settings: Settings) -> None:
        super().__init__(private_folder(settings.home, "postgres"))
        self._bin = program_folder(settings.cache, POSTGRES)

    @property
    def url(self) -> str:
        return f"postgresql://ponder:{self.password}@{HOST}:{self.port}/postgres"

    def launch(self) -> "subprocess.Popen[bytes]":
        cluster = self.folder / "cluster"
        if not cluster.exists():
            self._create(cluster)
        _remove_stale_lock(cluster / "data" / "postmaster.pid")
        return self._run(
            cluster,
            "postgres",
            *("-D", f"{_CLUSTER}/data", "-h", HOST, "-p", str(self.port)),
            *("-c", "unix_socket_directories="),
        )

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5, sslmode="disable").close()
        except psycopg.OperationalError:
            return False
        return True

    def _create(self, cluster: Path) -> None:
        """Build it aside, so that a crash midway leaves no half-made cluster in place."""
        draft = cluster.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        (draft / "password").write_text(self.password)
        initdb = self._run(
            draft,
            "initdb",
            *("-D", f"{_CLUSTER}/data", "--username=ponder", f"--pwfile={_CLUSTER}/password"),
            *("--auth=scram-sha-256", "--encoding=UTF8"),
            *("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
        )
        if initdb.wait():
            raise self.failure()
        (draft / "password").unlink()
        draft.rename(cluster)

    def _run(self, cluster: Path, program: str, *arguments: str) -> "subprocess.Popen[bytes]":
        def command(path: str) -> list[str]:
            return [str(self._bin / program), *(a.replace(_CLUSTER, path) for a in arguments)]

        if os.geteuid() != 0:
            return self.spawn(command(str(cluster)))

        # Postgres refuses root, and another account may not enter the folders above the cluster.
        # An inherited descriptor lets it in without opening those folders to anyone.
        account = pwd.getpwnam("nobody")
        if cluster.stat().st_uid != account.pw_uid:
            for path in (cluster, *cluster.rglob("*")):
                os.lchown(path, account.pw_uid, account.pw_gid)
        descriptor = os.open(cluster, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return self.spawn(
                command(f"/proc/self/fd/{descriptor}"),
                pass_fds=[descriptor],
                user=account.pw_uid,
                group=account.pw_gid,
                extra_groups=[],
            )
        except PermissionError as error:
            raise PonderError(
                "unusable_folder",
                f"Postgres runs as the user nobody, who cannot reach {self._bin}. "
                "Set PONDER_CACHE to a folder that every user can read.",
            ) from error
        finally:
            os.close(descriptor)


def _remove_stale_lock(lock: Path) -> None:
    """Postgres trusts this file as long as any process at all has the ID in it."""
    try:
        command = psutil.Process(int(lock.read_text().split()[0])).cmdline()
    except (OSError, ValueError, IndexError, psutil.Error):
        command = []
    if not command or Path(command[0]).name != "postgres":
        lock.unlink(missing_ok=True)
