"""Reading text, and writing files so that a failure never leaves half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugsgen.errors import DataError
from bugsgen.model.place import Place


def read_text(
    path: Path, named_at: Place | None = None, encoding: str | None = None, advice: str = ""
) -> str:
    try:
        return path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        cause = f"this is not {encoding or 'UTF-8'} text; save it as UTF-8{advice}"
        raise DataError(cause, f"{path}:{line}") from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read '{path}': {getattr(error, 'strerror', error)}", named_at) from None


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
