"""Reading text, and writing files so that no failure leaves half of one, and no user's file is lost."""

import gzip
import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from bugsgen.errors import DataError, warn
from bugsgen.model.place import Place

# In a folder, a line for each table or page that bugsgen wrote there: its SHA-256 and its name.
LEDGER = ".bugsgen-written"


def read_text(
    path: Path, named_at: Place | None = None, encoding: str | None = None, advice: str = ""
) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            return file.read().removeprefix("\ufeff")
    except UnicodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        cause = f"this is not {encoding or 'UTF-8'} text; save it as UTF-8{advice}"
        raise DataError(cause, f"{path}:{line}") from None
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise DataError(
            f"cannot read '{path}': {getattr(error, 'strerror', None) or error}", named_at
        ) from None


def prepare_folder(folder: Path) -> None:
    """Make the folder and try it, before any time is spent on sampling."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DataError(f"cannot write to this folder: {error.strerror}", str(folder)) from None


def prepare_output(path: Path, suffix: str) -> None:
    """The same for a file, which must not take the place of one of another kind, such as an input."""
    if path.is_dir() or (path.exists() and path.suffix.lower() != suffix):
        raise DataError(f"this exists, and is not a {suffix} file; choose another name", str(path))
    prepare_folder(path.parent)


def prepare_own(paths: Iterable[Path]) -> None:
    """Make sure that each path is free, or holds what `write_own` put there and nobody has edited since."""
    for path in paths:
        prepare_folder(path.parent)
        if path.exists() and not _is_own(path):
            cause = (
                "this file would be lost, as it is not as bugsgen wrote it; move it, or choose another name"
            )
            raise DataError(cause, str(path))


def write_own(texts: Mapping[Path, str]) -> None:
    """Write these files, or none of them if one would replace a user's."""
    prepare_own(texts)
    for path, text in texts.items():
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8", newline="\n")
            # Only ever added to, so that commands can share a folder.
            with path.with_name(LEDGER).open("ab") as ledger:
                ledger.write(_ledger_line(temporary, path.name))


def set_edited_aside(paths: Iterable[Path]) -> None:
    """Give a side name to each file that `write_own` would refuse, where a refusal would waste long work."""
    for path in paths:
        if path.exists() and not _is_own(path):
            with suppress(FileNotFoundError):  # another process that shares the folder has moved it
                aside = path.rename(free_name(path, "earlier"))
                warn(f"{path} may have been edited, so it is kept as {aside.name}")


def free_name(path: Path, mark: str) -> Path:
    """The first of NAME.mark.nc, NAME.mark2.nc, ... that does not exist."""
    names = (path.with_suffix(f".{mark}{number if number > 1 else ''}{path.suffix}") for number in count(1))
    return next(name for name in names if not name.exists())


def _is_own(path: Path) -> bool:
    try:
        return _ledger_line(path, path.name) in path.with_name(LEDGER).read_bytes()
    except OSError:
        return False


def _ledger_line(content: Path, name: str) -> bytes:
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode() + b"  " + os.fsencode(name) + b"\n"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is whole and on disk."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise DataError(f"cannot write this file: {error.strerror}", str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
