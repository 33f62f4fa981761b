"""Executing one notebook through papermill, in a kernel of this Python environment.

A job and its outcome are plain bytes, so the same function serves a worker that shares no disk.
"""

import logging
import os
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dpcore.workbook.notebook import RUN_FOLDER
from dpcore.workbook.runs import source_digest, write_files

# One thread for each kernel: the jobs fill the cores, and sums come out the same on any machine.
_STEADY = {
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
# glibc otherwise hands each large array back to the system, which costs a loop of trials a fifth.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TOP_PAD_": str(2**27)}
_running: set[Any] = set()


@dataclass(frozen=True)
class Job:
    name: str
    notebook: bytes
    parameters: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, bytes] = field(default_factory=dict)
    """Files to lay out for the notebook, by relative name."""
    paths: dict[str, str] = field(default_factory=dict)
    """Parameters that receive the path of one of `inputs`."""
    folder: Path | None = None
    """Where the kernel starts. With none, the job is remote, and finds its data in `inputs`."""
    source: str | None = None
    """The digest that the executing machine's dpcore must have."""


@dataclass(frozen=True)
class Outcome:
    """The executed notebook with all that it saved, and what went wrong, if anything did."""

    files: dict[str, bytes]
    error: str | None = None


def execute(job: Job) -> Outcome:
    if job.source and job.source != source_digest():
        return Outcome({}, "the worker has another version of dpcore. Install the same on both.")
    with tempfile.TemporaryDirectory(prefix="dpcore-", ignore_cleanup_errors=True) as temporary:
        work = Path(temporary)
        write_files(work / "in", job.inputs)
        write_files(work / "out", {job.name: job.notebook})
        error = _papermill(job, work)
        saved = (path for path in (work / "out").rglob("*") if path.is_file())
        return Outcome(
            {p.relative_to(work / "out").as_posix(): p.read_bytes() for p in saved}, error
        )


def kill_kernels() -> None:
    """End every notebook that this process is executing."""
    for manager in list(_running):
        with suppress(OSError, AttributeError, TypeError):
            os.kill(manager.provisioner.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def _same_instructions() -> dict[str, str]:
    """Hold NumPy and OpenBLAS to AVX2, so that x86 processors round and break ties alike."""
    import numpy as np

    extensions = np.show_config("dicts")["SIMD Extensions"]
    found = extensions.get("found", [])
    if not {"AVX2", "X86_V3"} & {*found, *extensions.get("baseline", [])}:
        return {}
    wider = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    return {"OPENBLAS_CORETYPE": "Haswell", "NPY_DISABLE_CPU_FEATURES": " ".join(wider)}


def _manager_class(work: Path, environment: dict[str, str]) -> type:
    """A kernel manager that starts this interpreter, whatever kernels are registered."""
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import AsyncKernelManager

    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    quiet = ["--HistoryManager.enabled=False", "--log-level=ERROR"]
    literal = {name: value.replace("$", "$$") for name, value in environment.items()}
    spec = KernelSpec(argv=launch + quiet, language="python", env=literal)

    class Manager(AsyncKernelManager):
        kernel_spec = spec

        def __init__(self, **options: Any) -> None:
            # Sockets in a private folder cannot race for ports. Their paths must be short.
            if os.name == "posix" and len(bytes(work)) < 90:
                options |= {"transport": "ipc", "ip": str(work / "kernel")}
            super().__init__(**options)
            _running.add(self)

        async def _async_interrupt_kernel(self) -> None:
            """Shutting down interrupts first, which only makes an idle kernel log an error."""

        async def cleanup_resources(self, restart: bool = False) -> None:  # type: ignore[override]
            _running.discard(self)
            await super().cleanup_resources(restart)

    return Manager


def _papermill(job: Job, work: Path) -> str | None:
    import nbformat
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its failures are reported here
    environment = _STEADY | _same_instructions() | _KEEP_MEMORY | {RUN_FOLDER: str(work)}
    if job.folder is None:
        environment["DPCORE_DATA"] = str(work / "in" / "data")
    else:  # the kernel starts in another folder, so relative paths would go astray
        for name in {"DPCORE_DATA", "DPCORE_CACHE"} & {k for k, v in os.environ.items() if v}:
            environment[name] = str(Path(os.environ[name]).expanduser().absolute())
    paths = {name: str(work / "in" / file) for name, file in job.paths.items()}
    notebook = work / "out" / job.name
    try:
        papermill.execute_notebook(
            notebook,
            notebook,
            job.parameters | paths,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            kernel_manager_class=_manager_class(work, environment),
            resources={"metadata": {"path": str(job.folder or work)}},
        )
    except papermill.PapermillExecutionError as error:
        problem = f"{error.ename}: {error.evalue}"
    except DeadKernelError:
        problem = "the kernel died, perhaps for lack of memory"
    else:
        return None
    # Cells are counted as in the notebook that the user has, without those that papermill added.
    cells = [
        cell
        for cell in nbformat.read(notebook, as_version=4).cells
        if not any(
            tag.startswith(("injected-", "papermill-")) for tag in cell.metadata.get("tags", [])
        )
    ]
    begun = [i for i, cell in enumerate(cells) if cell.metadata["papermill"].get("start_time")]
    if not begun:
        return problem
    line = cells[begun[-1]].source.partition("\n")[0]
    return f"cell {begun[-1] + 1} (`{line}`): {problem}"
