"""The built-in grids. Each is a script whose `build(size)` returns a `Grid`, as a user's is."""

import runpy
from pathlib import Path

from capture.errors import UserError
from testbed.grid import Grid
from testbed.planning.names import locate
from testbed.planning.scripts import fault_in

FOLDER = Path(__file__).parent


def load_grid(name_or_file: str, size: int | None = None) -> Grid:
    """Run a grid's script. `size` is the number of field devices, where not the script's own."""
    script = locate(name_or_file, FOLDER, ".py", "grid")
    try:
        build = runpy.run_path(str(script)).get("build")
        grid = build and (build() if size is None else build(size))
    except Exception as error:
        raise UserError(f"grid {name_or_file}{fault_in(str(script), error)}") from error
    if not isinstance(grid, Grid):
        raise UserError(f"grid {name_or_file}: it must define build(size), returning a Grid")
    if not any(node.protocol for node in grid.nodes().values()):
        raise UserError(f"grid {name_or_file}: it has no meter, sensor or controller")
    return grid
