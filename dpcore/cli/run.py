"""`dpcore run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    grids: Annotated[
        list[Path] | None,
        typer.Argument(help="Grid files or names. Default: all in papermill_runs/."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Runs at a time. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this data set. May be repeated.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Recompute, and report stored numbers that differ.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Run finished runs again.")] = False,
) -> None:
    """Run notebooks over parameter grids, and write their figures."""
    from dpcore.workbook.runner import run_grids

    try:
        report = run_grids(
            grids or (),
            jobs=jobs,
            scheduler=scheduler,
            datasets=dataset or (),
            check=check,
            force=force,
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished runs are kept: run it again to go on.", err=True)
        raise typer.Exit(130) from None
    print(report)
    if not report.ok:
        raise typer.Exit(1)
    if check:
        print("Every stored number that was recomputed still follows.")
