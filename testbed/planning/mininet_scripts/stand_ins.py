"""Classes with Mininet-WiFi's names, which make nothing, and write each call into `RECORD`."""

from collections.abc import Callable, Iterator
from functools import partialmethod
from typing import Any

from testbed.planning.mininet_scripts.record import Parameters, Record

RECORD = Record()
_MOST_CALLS = 100_000
_KINDS = {
    "addStation": "station", "addCar": "station", "addAccessPoint": "access point",
    "addHost": "host", "addSwitch": "switch", "addController": "controller", "addNAT": "NAT",
    "addSensor": "6LoWPAN sensor", "addAPSensor": "6LoWPAN sensor", "addModem": "modem",
    "addSatellite": "satellite", "addAircraft": "aircraft",
}  # fmt: skip
_LISTS = {
    "stations": "station", "cars": "station", "aps": "access point", "hosts": "host",
    "switches": "switch", "controllers": "controller", "sensors": "6LoWPAN sensor",
    "satellites": "satellite", "aircrafts": "aircraft",
}  # fmt: skip
_SETTERS = {
    "setTxPower": "txpower", "setAntennaGain": "antennaGain", "setAntennaHeight": "antennaHeight",
    "setRange": "range", "setChannel": "channel",
}  # fmt: skip


class FinishedError(BaseException):
    """The script has said all that it will about its network."""


def ignore(what: str) -> None:
    """Note something that will not happen."""
    RECORD.ignored.append(what)
    if len(RECORD.ignored) > _MOST_CALLS:
        raise FinishedError


def ignoring(name: str) -> Callable[..., str]:
    """A function that only notes that it was called."""

    def called(*arguments: Any, **_options: Any) -> str:
        text = next((each for each in arguments[:1] if isinstance(each, str)), "")
        ignore(f"{name}({text[:60]!r})" if text else f"{name}()")
        return ""

    return called


def quiet(*_arguments: Any, **_options: Any) -> None:
    """What has no bearing on the network, or happens anyway."""


def finish(*_arguments: Any, **_options: Any) -> None:
    """The prompt, and stopping the network, both come when it is complete."""
    raise FinishedError


class _Params(dict[str, Any]):
    """Mininet-WiFi adds the names of a node's interfaces to its parameters."""

    def __missing__(self, key: str) -> list[str]:
        if key != "wlan":
            raise KeyError(key)
        return [f"wlan{number}" for number in range(int(self.get("wlans", 1)))]


class Node:
    """A station, an access point, a host, or one of their interfaces."""

    name: str
    params: Parameters
    start = stop = staticmethod(quiet)

    def __init__(self, name: str, params: Parameters) -> None:
        vars(self).update(name=name, params=params)

    def __str__(self) -> str:
        return self.name

    def __setattr__(self, name: str, value: Any) -> None:
        self.params[name] = value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _SETTERS and not RECORD.slept_s:
            return lambda value, *_, **__: self.params.update({_SETTERS[name]: value})
        if name == "wintfs":
            return dict.fromkeys(range(int(self.params.get("wlans", 1))), self)
        return self.params[name] if name in self.params else ignoring(f"{self.name}.{name}")

    def IP(self, *_arguments: Any) -> str:  # noqa: N802
        """Its name, since its address is not drawn yet."""
        return self.name

    def setPosition(self, position: Any) -> None:  # noqa: N802
        """Be somewhere else from now on."""
        if RECORD.slept_s:
            RECORD.jumps.append((self.name, RECORD.slept_s, position))
        else:
            self.params["position"] = position

    def setAssociation(self, access_point: Any, *_arguments: Any, **_options: Any) -> None:  # noqa: N802
        """The same as a link."""
        RECORD.links.append((self.name, str(access_point), {}))


class Topo:
    """Keeps its calls until a network is made of it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.calls: list[tuple[str, tuple[Any, ...], Parameters]] = []
        self.build(*arguments, **options)

    build = staticmethod(quiet)

    def __getattr__(self, method: str) -> Any:
        if method not in (*_KINDS, "addLink"):
            raise AttributeError(f"a topology has no {method!r} here")

        def add(*arguments: Any, **options: Any) -> Any:
            vars(self).setdefault("calls", []).append((method, arguments, options))
            return arguments[0] if arguments else options.get("name")

        return add


class Network:
    """`Mininet_wifi`."""

    stop = interact = staticmethod(finish)

    def __init__(self, topo: Topo | None = None, **options: Any) -> None:
        RECORD.options |= options
        self.nameToNode: dict[str, Node] = {}
        if topo is not None and not isinstance(topo, Topo):
            raise ValueError(f"{type(topo).__name__} is built into Mininet; add its nodes instead")
        for method, arguments, parameters in topo.calls if topo else ():
            getattr(self, method)(*arguments, **parameters)

    def __getattr__(self, name: str) -> Any:
        if name in _KINDS:
            return partialmethod(Network._add, _KINDS[name]).__get__(self)
        if name in _LISTS:
            return [self[each] for each, (kind, _) in RECORD.nodes.items() if kind == _LISTS[name]]
        return ignoring(f"net.{name}")

    def __getitem__(self, name: str) -> Node:
        return self.nameToNode[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.nameToNode)

    def _add(self, kind: str, name: str = "", cls: Any = None, **params: Any) -> Node:
        if len(RECORD.nodes) > _MOST_CALLS:
            raise FinishedError
        name = str(name) or f"{kind[0].lower()}0"
        RECORD.nodes[name] = (kind, _Params(params | ({"cls": cls} if cls else {})))
        node = self.nameToNode[name] = Node(name, RECORD.nodes[name][1])
        return node

    def get(self, *names: str) -> Node | list[Node]:
        """Nodes by name."""
        return self[names[0]] if len(names) == 1 else [self[name] for name in names]

    def addLink(self, node1: Any, node2: Any = None, *_ports: Any, **params: Any) -> None:  # noqa: N802
        """A cable, an association, or with one node its place in a mesh."""
        RECORD.links.append((str(node1), node2 and str(node2), params))

    def setPropagationModel(self, **parameters: Any) -> None:  # noqa: N802
        """Choose how signals weaken."""
        RECORD.propagation |= parameters

    def setMobilityModel(self, **parameters: Any) -> None:  # noqa: N802
        """Move the stations that have no position."""
        RECORD.mobility_model = parameters

    def mobility(self, node: Any, stage: str, **parameters: Any) -> None:
        """Where and when a station starts or stops."""
        RECORD.stages.append((str(node), stage, parameters))

    def startMobility(self, time: float = 0, **parameters: Any) -> None:  # noqa: N802
        """Begin the stations' paths."""
        RECORD.tracking |= parameters | {"start": time}

    def stopMobility(self, time: float = 0, **parameters: Any) -> None:  # noqa: N802
        """End them."""
        RECORD.tracking |= parameters | {"stop": time}

    def build(self) -> None:
        """From here on, a fault in the script does not lose its network."""
        RECORD.is_built = True

    getNodeByName = get  # noqa: N815
    start = build
    configureNodes = configureWifiNodes = waitConnected = staticmethod(quiet)  # noqa: N815
