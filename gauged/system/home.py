"""The data folder: where each thing in it lives, and which format it has."""

import contextlib
import os
import shlex
import stat
from pathlib import Path

from gauged.core.errors import GaugedError, RefusedError
from gauged.system.disk import write_atomically

FORMAT = 1
TRIAL_PREFIX = "gauged-trial-"
"""Sessions that gauged starts itself run in a folder whose name begins with this."""
_FINISHED = "Last completed: "


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.format = path / "FORMAT"
        self.config = path / "config.toml"
        self.ledger = path / "ledger.db"
        self.archive = path / "archive"
        self.catalog = path / "catalog.db"
        self.index = path / "index.db"
        self.cache = path / "cache.db"
        self.staged = self.archive / ".staged"
        self.spool = path / "spool"
        self.refused = path / "refused"
        self.overflow = path / "spool-overflow"
        self.backups = path / "backups"
        self.team = path / "team.json"
        self.experiment = path / "experiment"
        self.logs = path / "logs"
        self.hook = path / "gauged-hook"
        self.launcher = path / "start-daemon"
        self.status_script = path / "gauged-statusline"
        self.run = path / "run"
        self.status = self.run / "status"
        self.code_hash = self.run / "code.hash"
        self.forgetting = self.run / "forget.unfinished"
        self.masked = self.run / "masks.applied"
        self.backup_mark = path / "BACKUP"
        self.shown_advice = self.run / "advice.json"
        self.last_pass = self.run / "daemon.pass"
        self.metrics = self.run / "metrics.json"
        self.socket = self.run / "daemon.sock"

    @classmethod
    def locate(cls) -> "Home":
        """`GAUGED_HOME`, or the platform's data folder."""
        folder = os.environ.get("GAUGED_HOME")
        if not folder:
            import platformdirs

            folder = platformdirs.user_data_dir("gauged")
        return cls(Path(os.path.abspath(os.path.expanduser(folder))))

    def lock(self, name: str) -> Path:
        return self.run / f"{name}.lock"

    def holds_evidence(self) -> bool:
        is_ours = self.format.is_file() or self.ledger.is_file()
        return self.archive.is_dir() and (is_ours or any(self.archive.rglob("*.zst")))

    def is_read_only(self) -> bool:
        if not self.path.is_dir():
            return False
        return not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & stat.S_IWUSR)

    def is_backup(self) -> bool:
        """One that gauged was then installed on is a data folder like any other."""
        return self.backup_mark.exists() and not self.hook.exists()

    def mark_as_backup(self, finished: str = "") -> None:
        note = "A backup that gauged made. To get at it, see: gauged archive restore --help\n"
        write_atomically(self.backup_mark, f"{note}{finished and _FINISHED}{finished}".encode())

    def backup_finished(self) -> str:
        """When a run of the backup last came to its end. Empty if none has."""
        return self.backup_mark.read_text("utf-8", "replace").partition(_FINISHED)[2].strip()

    def prepare(self) -> None:
        """Create what is missing, owner-only. Refuse a format that this version cannot read."""
        self._check_owner()
        self.check_format()
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.format.exists():
                # A folder that the user also keeps other things in keeps its mode.
                if set(os.listdir(self.path)) <= {self.config.name}:
                    self.path.chmod(0o700)
                write_atomically(self.format, b"%d\n" % FORMAT)
            for folder in (self.archive, self.spool, self.run):
                folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise GaugedError(
                f"Cannot use {self.path} as the data folder: {error.strerror}. "
                "Make it a folder that you can write to, or point GAUGED_HOME at another."
            ) from error

    def wrong_owner(self, path: object) -> str | None:
        """If this is in the data folder and belongs to another user, say so and give the fix."""
        if not (isinstance(path, str | Path) and Path(path).is_relative_to(self.path)):
            return None
        for there in (Path(path), *Path(path).parents):
            with contextlib.suppress(OSError):
                if there.stat().st_uid == os.geteuid() or not there.is_relative_to(self.path):
                    return None
                fix = shlex.join(["sudo", "chown", "-R", str(os.geteuid()), str(self.path)])
                return (
                    f"{there} belongs to another user, perhaps because gauged was run with sudo. "
                    f"Nothing is lost. Run: {fix}"
                )
        return None

    def _check_owner(self) -> None:
        """What root writes here is owner-only, so the folder's own user could not read it."""
        if os.geteuid() == 0:
            user = Path(os.path.expanduser("~"))
            is_new = not self.path.exists() and self.path.is_relative_to(user)
            owned = user if is_new else self.path
            if owned.exists() and (owner := owned.stat().st_uid):
                raise RefusedError(
                    f"{owned} belongs to user {owner}, who could not read what root writes there. "
                    "Nothing was changed. Run gauged as that user."
                )
            return
        for path in (*self.path.glob("*.db*"), *self.path.glob("run/*.lock")):
            if not os.access(path, os.R_OK) and (cause := self.wrong_owner(path)):
                raise RefusedError(cause)

    def check_format(self) -> None:
        try:
            found = self.format.read_bytes().strip()
        except (FileNotFoundError, NotADirectoryError):
            return
        if not found.isdigit():
            raise GaugedError(
                f"{self.format} should hold the number of the data format, such as {FORMAT}. "
                "Nothing was changed. Restore that file and try again."
            )
        if int(found) > FORMAT:
            raise GaugedError(
                f"{self.path} holds data format {int(found)}, from a newer gauged; this one reads "
                f"format {FORMAT}. Nothing was changed. Upgrade gauged."
            )
