"""A script's positions, paths and mobility model."""

import math
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any

from testbed.grid import Grid, Position
from testbed.planning.mininet_scripts.omissions import Omissions
from testbed.planning.mininet_scripts.record import Parameters, Record


def place_of(position: Any) -> tuple[float, float, float]:
    """From `"10,20,0"`, or a list."""
    parts = position.split(",") if isinstance(position, str) else position
    x, y, z = [*map(float, parts), 0][:3]
    return x, y, z


class Motion:
    """Moves a grid's stations as a record says."""

    def __init__(self, record: Record, grid: Grid, lost: Omissions) -> None:
        self._record, self._grid, self._lost = record, grid, lost
        self._params = {name: params for name, (_, params) in record.nodes.items()}

    def give_start_positions(self) -> None:
        """A station with a path stands at its start."""
        for name, stage, given in self._record.stages:
            params = self._params[name]
            if stage == "start":
                params["position"] = given.get("position") or params["coord"][0]

    def area(self, params: Parameters) -> tuple[Position, Position] | None:
        """Where a station with no position wanders, if there is a mobility model."""
        if (model := self._record.mobility_model) is None:
            return None
        left, bottom, right, top = (
            float(params.pop(key, model.get(key, usual)))
            for key, usual in {"min_x": 0, "min_y": 0, "max_x": 100, "max_y": 100}.items()
        )
        return (left, bottom), (right, top)

    def wander(self, name: str, params: Parameters, area: tuple[Position, Position]) -> None:
        """Set a station wandering."""
        model = self._record.mobility_model or {}
        low, high = (float(params.pop(key, model.get(key, 10))) for key in ("min_v", "max_v"))
        self._grid.wander(
            name,
            area,
            speed_m_s=(min(low, high), high),
            pause_s=(float(model.get("min_wt", 1)), float(model.get("max_wt", 5))),
            start_s=float(model.get("time", 0)),
        )

    def add_paths(self) -> None:
        """Call once every station is in the grid."""
        record = self._record
        if (model := record.mobility_model) is not None:
            if (name := model.get("model", "RandomWalk")) != "RandomWayPoint":
                self._lost["RandomWayPoint stands in"].append(f"the mobility model {name}")
            taken = ("model", "time", "min_", "max_")
            self._lost.leave(
                {k: v for k, v in model.items() if not k.startswith(taken)}, "the mobility"
            )
        paths: defaultdict[str, list[tuple[float, Position]]] = defaultdict(list)
        for name in dict.fromkeys(name for name, _, _ in record.stages):
            paths[name] = self._laps(name)
        for name, time_s, position in record.jumps:
            here = paths[name][-1][1] if paths[name] else self._grid.nodes()[name].position
            paths[name] += [(time_s, here), (time_s, place_of(position)[:2])]
        for name, path in paths.items():
            if self._grid.uplink(name) == "switch":
                self._lost["only a station can move"].append(f"the movement of {name}")
            else:
                self._grid.move(name, sorted(path, key=lambda each: each[0]))
        timing = ("start", "stop", "mob_rep", "reverse")
        self._lost.leave(
            {k: v for k, v in record.tracking.items() if k not in timing}, "the mobility"
        )

    def _laps(self, name: str) -> list[tuple[float, Position]]:
        """From a station's start to its stop at an even speed, as often as the script says."""
        tracking = self._record.tracking
        stages = {stage: given for node, stage, given in self._record.stages if node == name}
        if set(stages) != {"start", "stop"}:
            raise ValueError(f"the mobility of {name} needs a 'start' and a 'stop'")
        listed = self._params[name].pop("coord", None)
        places = list(map(place_of, listed or [stages[s]["position"] for s in ("start", "stop")]))
        if len({z for *_, z in places}) > 1:
            self._lost["stations move on the level"].append(f"the climb of {name}")
        first_s, last_s = (float(stages[stage]["time"]) for stage in ("start", "stop"))
        lap_s, path = max(float(tracking.get("stop", 0)), last_s), []
        for lap in range(min(int(tracking.get("mob_rep", 1)), 10_000)):
            own = [
                each[:2]
                for each in (places[::-1] if tracking.get("reverse") and lap % 2 else places)
            ]
            gone = list(accumulate((math.dist(*pair) for pair in pairwise(own)), initial=0.0))
            times = (first_s + (last_s - first_s) * each / (gone[-1] or 1) for each in gone)
            path += [(lap * lap_s, own[0])]
            path += [(lap * lap_s + t, at) for t, at in zip(times, own, strict=True)]
            path += [((lap + 1) * lap_s, own[-1])]
        return path
