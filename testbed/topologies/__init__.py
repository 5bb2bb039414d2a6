"""The built-in grids. Each is a script whose `build(size)` returns a `Grid`, as a user's is."""

import runpy
from pathlib import Path

from capture.errors import UserError
from testbed.grid import Grid
from testbed.planning.faults import fault_in
from testbed.planning.mininet_scripts.conversion import grid_of
from testbed.planning.mininet_scripts.reading import is_mininet_script, record_of
from testbed.planning.names import locate

FOLDER = Path(__file__).parent


class _ScriptError(Exception):
    """Words that follow a script's name."""


def _converted(script: Path, size: int | None) -> Grid:
    record = record_of(script)
    if record.fault and not record.is_built:
        raise _ScriptError(record.fault)
    grid = grid_of(record, script.name)
    if size is not None:
        grid.remarks.append(f"{script.name} has its own nodes, so the size of {size} is not used")
    return grid


def load_grid(name_or_file: str, size: int | None = None) -> Grid:
    """Run a grid's script. `size` is the number of field devices, where not the script's own."""
    script = locate(name_or_file, FOLDER, ".py", "grid")
    try:
        if is_mininet_script(script):
            return _converted(script, size)
        build = runpy.run_path(str(script)).get("build")
        grid = build and (build() if size is None else build(size))
    except _ScriptError as error:
        raise UserError(f"grid {name_or_file}{error}") from error
    except Exception as error:
        raise UserError(f"grid {name_or_file}{fault_in(str(script), error)}") from error
    if not isinstance(grid, Grid):
        raise UserError(f"grid {name_or_file}: it must define build(size), returning a Grid")
    if not any(node.protocol for node in grid.nodes().values()):
        raise UserError(f"grid {name_or_file}: it has no meter, sensor or controller")
    for program in grid.programs:
        program.folder = str(script.parent.resolve())
    return grid
