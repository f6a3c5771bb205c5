"""The embedded Valkey, which stands in for Redis. It saves nothing: Postgres is the record."""

import subprocess

from ponder.errors import Unavailable
from ponder.settings import Settings
from ponder_service.local.folders import private_folder
from ponder_service.local.programs import VALKEY, program_folder
from ponder_service.local.server import HOST, SharedServer
from ponder_workers.health import check_broker


class Valkey(SharedServer):
    name = "Valkey"

    def __init__(self, settings: Settings) -> None:
        super().__init__(private_folder(settings.home, "valkey"))
        self._bin = program_folder(settings.cache, VALKEY)

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@{HOST}:{self.port}/0"

    def launch(self) -> "subprocess.Popen[bytes]":
        # The password goes in a file, because every user can read a command line.
        config = self.folder / "valkey.conf"
        config.write_text(f"requirepass {self.password}\n")
        return self.spawn(
            [
                *(str(self._bin / "valkey-server"), str(config), "--dir", str(self.folder)),
                *("--bind", HOST, "--port", str(self.port), "--save", "", "--set-proc-title", "no"),
            ]
        )

    def answers(self) -> bool:
        try:
            check_broker(self.url)
        except Unavailable:
            return False
        return True
