"""Make a grid of a script's record. A parameter is removed when honoured, and the rest named."""

import cmath
import math
from random import Random
from typing import Any

from powergrid.feeder import Feeder
from testbed.grid import MAX_DEVICES, Grid, Position
from testbed.planning.mininet_scripts.motion import Motion, place_of
from testbed.planning.mininet_scripts.omissions import Omissions
from testbed.planning.mininet_scripts.record import Parameters, Record
from testbed.planning.names import suggest
from testbed.planning.propagation import Air, Antenna

_APPLIANCES: dict[str, Any] = {
    "inverter": "solar",
    "turbine": "wind",
    "battery": "battery",
    "charger": "charger",
}
_ROLES = ("meter", "sensor", "breaker", *_APPLIANCES, "laptop", "workstation")
_ANTENNA = {"txpower": "power_dbm", "antennaGain": "gain_dbi", "antennaHeight": "height_m"}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}
_BESIDE_M = 3


def grid_of(record: Record, script: str) -> Grid:
    """Raises ValueError if the record holds no network, or one that cannot be."""
    return _Conversion(record).finish(script)


def _milliseconds(time: Any) -> float:
    """As `tc` reads it, which takes a bare number for microseconds."""
    unit = str(time).lstrip("0123456789. ")
    if unit and unit not in _SECONDS:
        raise ValueError(f"{time!r} is not a time in us, ms or s")
    return 1000 * float(str(time).removesuffix(unit)) * _SECONDS[unit or "us"]


class _Conversion:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._lost = Omissions()
        self._kinds = {name: kind for name, (kind, _) in record.nodes.items()}
        self._params = {name: params for name, (_, params) in record.nodes.items()}
        self._stations, self._hosts = self._named("station"), self._named("host")
        if not self._stations + self._hosts:
            raise ValueError("it adds no station or host")
        if len(record.nodes) > MAX_DEVICES:
            raise ValueError(f"a grid has at most {MAX_DEVICES} devices")
        self._rated_kw = 12 * len(record.nodes) + 50
        self._feeder = Feeder.supplied_at(kv=11)
        self._grid = Grid(self._feeder)
        self._busbar = self._feeder.transformer("source", "busbar", kv=0.4, rated_kw=self._rated_kw)
        self._street = self._line(self._busbar, "street")
        self._motion = Motion(record, self._grid, self._lost)
        self._chosen: dict[str, str] = {}
        self._meshed: dict[str, Parameters] = {}

    def finish(self, script: str) -> Grid:
        record, grid = self._record, self._grid
        self._propagation()
        self._sort_links()
        self._motion.give_start_positions()
        for number, name in enumerate(self._named("access point")):
            self._access_point(name, number)
        self._gateways()
        for number, name in enumerate(self._stations + self._hosts):
            self._device(name, number)
        self._substation()
        self._limit_links()
        self._motion.add_paths()
        for name, params in self._params.items():
            if self._kinds[name] in ("station", "host", "access point"):
                self._lost.leave(params, name)
            else:
                why = "all cables meet at one switch" if self._kinds[name] == "switch" else ""
                self._lost[why or "the emulation has no such node"].append(
                    f"the {self._kinds[name]} {name}"
                )
        self._lost.leave(record.options, "the network")
        self._lost["only the network is taken; Grid.program runs commands"] += record.ignored
        if record.fault:
            self._lost["it failed there"].append(f"all after{record.fault.removeprefix(',')}")
        grid.remarks += self._lost.remarks(script)
        return grid

    def _named(self, kind: str) -> list[str]:
        return [name for name in self._kinds if self._kinds[name] == kind]

    def _line(self, upstream: str, name: str) -> str:
        ohm = 1 / self._rated_kw
        return self._feeder.line(upstream, name, r_ohm=ohm, x_ohm=ohm / 2, rated_kw=self._rated_kw)

    def _propagation(self) -> None:
        record = self._record
        if record.propagation.get("model") == "young":
            self._lost["logDistance with exp=4 stands in"].append("the young model")
            record.propagation |= {"model": "logDistance", "exp": 4}
        self._grid.propagation(
            **{
                key: given.pop(key)
                for given in (record.options, record.propagation)
                for key in Air.model_fields
                if key in given
            }
        )
        self._lost.leave(record.propagation, "the propagation model")

    def _sort_links(self) -> None:
        for one, other, params in self._record.links:
            for name in filter(None, (one, other)):
                if name not in self._kinds:
                    raise ValueError(f"a link ends at {name!r}, which it has not added")
            ends = {self._kinds[name]: name for name in filter(None, (one, other))}
            if not other and "station" in ends and params.get("cls") in ("mesh", "adhoc"):
                if params.pop("cls") == "adhoc":
                    self._lost["an 802.11s mesh stands in"].append(f"the ad hoc link of {one}")
                params.pop("intf", None)
                self._meshed[one] = params
            elif set(ends) == {"station", "access point"}:
                self._chosen[ends["station"]] = ends["access point"]
            elif not other or set(ends) <= {"station"}:
                self._lost["it has no counterpart"].append(
                    f"the {params.get('cls', '')} link of {one}"
                )
                params.clear()
            elif "station" in ends:
                self._chosen[ends["station"]] = "switch"
            elif not set(ends) & {"host"} or len(ends) == 1:
                self._lost["all cables meet at one switch"].append(f"the link {one}-{other}")
                params.clear()

    def _access_point(self, name: str, number: int) -> None:
        params = self._params[name]
        x, y, z = place_of(params.pop("position", (_BESIDE_M * number, 0)))
        made = self._grid.access_point(at=(x, y), channel=self._channel(params))
        self._antenna(self._grid.rename(made, name), params, z, Antenna().power_dbm)

    def _channel(self, params: Parameters) -> int:
        wanted = params.get("channel", self._record.options.get("channel", 1))
        if str(wanted) not in map(str, range(1, 12)):
            return 6
        params.pop("channel", None)
        return int(str(wanted))

    def _gateways(self) -> None:
        """Readings must reach the control centre, which a script knows nothing of."""
        grid, gateways = self._grid, dict[Any, str]()
        for name, params in self._meshed.items():
            mesh = params.pop("ssid", "")
            if mesh not in gateways:
                x, y, _ = place_of(self._params[name].get("position", (0, 0)))
                channel = self._channel(params)
                gateways[mesh] = grid.access_point(
                    at=(x - _BESIDE_M, y), channel=channel, mesh=True
                )
                grid.remarks.append(
                    f"{gateways[mesh]} is added beside {name}, as its mesh's gateway"
                )
            elif str(params.get("channel")) == str(grid.nodes()[gateways[mesh]].channel):
                del params["channel"]
            self._chosen[name] = gateways[mesh]
        if not self._named("access point") and (
            alone := [name for name in self._stations if name not in self._chosen]
        ):
            x, y, _ = place_of(self._params[alone[0]].get("position", (0, 0)))
            added = grid.access_point(at=(x - _BESIDE_M, y))
            grid.remarks.append(f"{added} is added beside {alone[0]}, which had no access point")

    def _device(self, name: str, number: int) -> None:
        grid, params, nodes = self._grid, self._params[name], self._grid.nodes()
        points = [
            n for n, node in nodes.items() if node.kind == "access-point" and not node.is_mesh
        ]
        uplink = self._chosen.get(name, "switch" if name in self._hosts else "")
        area = None if uplink == "switch" or "position" in params else self._motion.area(params)
        if area:
            rng = Random(name)
            x, y, z = (*(rng.uniform(*sides) for sides in zip(*area, strict=True)), 0.0)
        else:
            beside = complex(*nodes[uplink or points[0]].position) + cmath.rect(_BESIDE_M, number)
            x, y, z = place_of(params.pop("position", (beside.real, beside.imag)))
        uplink = uplink or min(points, key=lambda each: math.dist((x, y), nodes[each].position))
        role = str(params.pop("role", "workstation" if name in self._hosts else "meter")).lower()
        made = self._add(role, name, (x, y), params)
        grid.attach(grid.rename(made, name), uplink)
        if uplink != "switch":
            # Mininet-WiFi asks only that a station be in its access point's range.
            self._antenna(
                name, params, z, max(Antenna().power_dbm, nodes[uplink].antenna.power_dbm)
            )
        if area:
            self._motion.wander(name, params, area)

    def _add(self, role: str, name: str, at: Position, params: Parameters) -> str:
        grid, feeder = self._grid, self._feeder
        if role not in _ROLES:
            raise ValueError(f"{name} cannot have the role {role!r}; {suggest(role, _ROLES)}")
        if role in ("laptop", "workstation"):
            has_radio = role == "laptop" and name in self._stations
            return grid.laptop(at) if has_radio else grid.workstation(at)
        keys = ("period_s",) if role == "meter" else ("period_s", "protocol")
        options: Parameters = {key: params.pop(key) for key in keys if key in params} | {
            "wired": True
        }
        if role == "meter":
            return grid.meter(feeder.appliance(self._street, "home", 6), at, **options)
        if role in _APPLIANCES:
            return grid.controller(
                feeder.appliance(self._street, _APPLIANCES[role], 11), at, **options
            )
        line = self._line(self._street, f"{name}-spur")
        feeder.appliance(line, "home", 6)
        return (grid.sensor if role == "sensor" else grid.controller)(line, at, **options)

    def _substation(self) -> None:
        """The built-in scenarios need a sensor and a breaker to attack."""
        grid = self._grid
        kinds = {node.kind for node in grid.nodes().values()}
        spur = self._line(self._street, "lamps")
        self._feeder.appliance(spur, "shop", 8)
        if "sensor" not in kinds:
            grid.sensor(spur, at=(0, 0), wired=True)
        if "breaker" not in kinds:
            grid.controller(self._street, at=(0, 0), wired=True)

    def _antenna(self, name: str, params: Parameters, z: float, power_dbm: float) -> None:
        given = {ours: float(params.pop(key)) for key, ours in _ANTENNA.items() if key in params}
        antenna = Antenna(**{"power_dbm": power_dbm, "elevation_m": z} | given)
        if "range" in params:
            air = self._grid.air
            spare_db = air.signal_dbm(antenna, antenna, float(params.pop("range"))) - air.noise_th
            antenna = Antenna(**antenna.model_dump() | {"power_dbm": antenna.power_dbm - spare_db})
        self._grid.radio(name, **antenna.model_dump())

    def _limit_links(self) -> None:
        for one, other, params in self._record.links:
            ends = [name for name in (one, other) if name in self._stations + self._hosts]
            limits = {"rate_kbit_s": 1000 * float(params.pop("bw"))} if "bw" in params else {}
            for key in ("delay", "jitter"):
                limits |= {f"{key}_ms": _milliseconds(params.pop(key))} if key in params else {}
            if ends and "loss" in params and self._grid.uplink(ends[0]) == "switch":
                limits["loss_percent"] = float(params.pop("loss"))
            if limits and ends:
                self._grid.link(ends[0], **{"jitter_ms": 0} | limits)
            self._lost.leave(params, f"{one}'s link")
