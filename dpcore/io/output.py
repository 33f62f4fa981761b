"""Outputs that appear whole or not at all, and never on top of an input."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dpcore.errors import InputError
from dpcore.io.packing import PathLike

if TYPE_CHECKING:
    import pandas as pd


def check_target(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot take an output. Call it before long work, to fail early."""
    target = Path(path).expanduser()
    if not target.exists():
        return
    if not target.is_file():
        kind = "a folder" if target.is_dir() else "not an ordinary file"
        raise InputError(f"{path} is {kind}. Give the name of a file to write.")
    for source in inputs:
        with suppress(FileNotFoundError):
            if target.samefile(Path(source).expanduser()):
                raise InputError(
                    f"{path} is also an input, and would be overwritten. Choose another --out."
                )


@contextmanager
def atomic(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """A temporary path of the same name, renamed to `path` if the block ends without error."""
    check_target(path, inputs)
    target = Path(path).expanduser()
    with atomic_files(target.parent) as stage:
        yield stage / target.name


@contextmanager
def atomic_files(folder: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """An empty folder whose files all move into `folder` if the block ends without error.

    Other files in `folder` stay. If a move fails or is interrupted, the earlier files come back.
    """
    home, inputs = Path(folder).expanduser(), list(inputs)
    missing = [parent for parent in (home, *home.parents) if not parent.exists()]
    nearest = missing[-1].parent if missing else home
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Choose another --out.")
    work = None
    try:
        home.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".dpcore-", dir=home))
        (work / "new").mkdir()
        yield work / "new"
        _commit(work, home, inputs)
        missing = []
    except OSError as error:
        raise _in_users_terms(error, home) from None
    finally:
        if work is not None:
            shutil.rmtree(work, ignore_errors=True)
        for parent in missing:
            with suppress(OSError):
                parent.rmdir()


def write_table(frame: "pd.DataFrame", path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write `frame`, without its index, as .csv, .csv.gz, .tsv, .xlsx or .parquet.

    Text that a spreadsheet would run as a formula stays text, and `read_table` gives it back.
    """
    from dpcore.io.writers import writer_for

    write = writer_for(path)
    with atomic(path, inputs) as temporary:
        write(frame, temporary)


def write_json(document: Any, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write indented UTF-8 JSON. NaN and infinity, which JSON lacks, are an error."""
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    with atomic(path, inputs) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8", newline="\n")


def _commit(work: Path, home: Path, inputs: list[PathLike]) -> None:
    staged = sorted(file for file in (work / "new").rglob("*") if file.is_file())
    moves = [(file, home / file.relative_to(work / "new")) for file in staged]
    for file, target in moves:
        check_target(target, inputs)
        with file.open("rb+") as stream:  # some file systems report a full disk only now
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, file)
    if len(moves) == 1:
        _move(*moves[0])
        return
    try:
        for number, (file, target) in enumerate(moves):
            if target.exists():
                target.replace(work / str(number))
            _move(file, target)
    except BaseException:
        for number, (file, target) in enumerate(moves):
            if (work / str(number)).exists():
                (work / str(number)).replace(target)
            elif not file.exists():
                target.unlink(missing_ok=True)
        raise


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    file.replace(target)


def _in_users_terms(error: OSError, home: Path) -> OSError:
    """The same error, naming the output's folder where it named a temporary file or nothing."""
    # copytree goes on after a failure, and reports the text of every one together.
    if isinstance(error, shutil.Error) and (first := re.search(r"Errno (\d+)", str(error))):
        error = OSError(int(first[1]), "")
    if error.errno and (error.filename is None or ".dpcore-" in str(error.filename)):
        return OSError(error.errno, os.strerror(error.errno), str(home))
    return error
