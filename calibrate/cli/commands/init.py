"""`calibrate init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from calibrate.cli import output


def init(folder: Annotated[Path, Argument(help="Where the project goes.")] = Path()) -> None:
    """Start a project: calibrate.toml, example labels and a dataset. Nothing is overwritten."""
    from calibrate.project.editing import init

    for path, made in init(folder).items():
        output.show(f"{'Made' if made else 'Kept'} {path}")
    output.show(
        "\nNext: choose a model in calibrate.toml, put your own cases and labels in annotations/,"
        "\nand run: calibrate run"
    )
