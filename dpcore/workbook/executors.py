"""Where jobs are executed: in kernels on this machine, or on a Dask cluster."""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any

from dpcore.errors import InputError
from dpcore.workbook.kernel import Job, Outcome, execute, kill_kernels
from dpcore.workbook.notebook import JOINED, NUMBERS
from dpcore.workbook.runs import Run, data_files, source_digest


def connect(address: str) -> Any:
    """A client of the Dask scheduler at `address`, which has at least one worker."""
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, or leave out --scheduler."
        ) from None
    try:
        client.wait_for_workers(1, timeout=60)
    except TimeoutError:
        client.close()
        raise InputError(f"The scheduler has no worker. Run `dask worker {address}`.") from None
    return client


def _job(run: Run, remote_source: str | None) -> Job:
    inputs, paths = {}, {}
    if run.needs:
        names = [f"{number}.nc" for number in range(len(run.needs))]
        listing = {"step": run.step.name, "axes": run.step.axes, "files": names}
        inputs[JOINED] = json.dumps(listing).encode()
        for name, need in zip(names, run.needs, strict=True):
            if (need.folder / NUMBERS).exists():
                inputs[name] = (need.folder / NUMBERS).read_bytes()
    else:
        for name, path in run.step.files.items():
            paths[name] = f"files/{name}/{path.name}"
            inputs[paths[name]] = path.read_bytes()
    if remote_source:
        inputs |= {f"data/{name}": p.read_bytes() for name, p in data_files(run.dataset).items()}
    folder = None if remote_source else run.notebook.parent
    notebook = run.notebook.read_bytes()
    return Job(run.notebook.name, notebook, run.parameters, inputs, paths, folder, remote_source)


@contextmanager
def executor(
    jobs: int | None, scheduler: str | None
) -> Iterator[Callable[[Run], Future[str | None]]]:
    """A function that starts a run. Its future gives None, or what went wrong.

    A run is stored as soon as it ends. Leaving the block stops those that have not.
    """
    with ExitStack() as stack:
        client = stack.enter_context(connect(scheduler)) if scheduler else None
        source = source_digest() if client else None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        pool = ThreadPoolExecutor(jobs or (sum(client.nthreads().values()) if client else cores))
        futures = []

        def work(run: Run) -> str | None:
            try:
                job = _job(run, source)
                outcome = (
                    client.submit(execute, job, pure=False).result() if client else execute(job)
                )
            except Exception as error:  # a lost worker, say: it must not stop the other runs
                outcome = Outcome({}, f"{type(error).__name__}: {error}")
            run.store(outcome.files, finished=outcome.error is None)
            return outcome.error

        def start(run: Run) -> Future[str | None]:
            futures.append(pool.submit(work, run))
            return futures[-1]

        try:
            yield start
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stack.close()
            while pending := [future for future in futures if not future.done()]:
                kill_kernels()
                wait(pending, timeout=0.2)
