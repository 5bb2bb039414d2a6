"""Which engines and networks work on this machine, and for those that do not, why."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from capture.errors import UserError
from testbed.engines import checks
from testbed.engines.checks import Obstacle
from testbed.engines.launch import EngineName
from testbed.planning.names import suggest
from testbed.world.networks import NetworkName

ENGINES: tuple[EngineName, ...] = get_args(EngineName)
NETWORKS: tuple[NetworkName, ...] = get_args(NetworkName)

# Programs, and the Debian packages that hold them.
_ANY_NETWORK = {
    "unshare": "util-linux", "setpriv": "util-linux", "taskset": "util-linux", "bash": "bash",
    "ip": "iproute2", "tc": "iproute2", "mosquitto": "mosquitto", "dnsmasq": "dnsmasq-base",
}  # fmt: skip
_RADIOS = {"iw": "iw", "hostapd": "hostapd", "wpa_supplicant": "wpasupplicant"}
_PROGRAMS = {"wired": {}, "hwsim": _RADIOS, "mininet-wifi": _RADIOS | {"pgrep": "procps"}}
_NO_RADIO_LINK = "this scenario attacks the radio link, which `wired` does not have"


@dataclass(frozen=True)
class Choice:
    """The engine and network of a run, with the reason for passing over each better one."""

    engine: EngineName
    network: NetworkName
    remarks: tuple[str, ...] = ()


class Readiness:
    """Tries each thing for real, once."""

    def obstacle(self, engine: EngineName, network: NetworkName) -> Obstacle | None:
        """What stops this engine from running this network, if anything."""
        return self.engine_obstacle(engine) or self._network_obstacle(engine, network)

    def engine_obstacle(self, engine: EngineName) -> Obstacle | None:
        """What stops an engine altogether."""
        if engine == "warp" and not (self._tools or self._warp):
            return None  # a guest that boots has shown that namespaces work
        return self._tools or self._world or (self._warp if engine == "warp" else self._host)

    def choose(
        self, engine: str, network: str, *, needs_radio: bool = False, has_firewall: bool = False
    ) -> Choice:
        """Resolve `auto` to the first that works. An explicit choice must work as it is."""
        if has_firewall and (lacking := checks.missing_programs({"nft": "nftables"})):
            raise UserError(f"this grid has a firewall, but {lacking}")
        for name, value, known in (("engine", engine, ENGINES), ("network", network, NETWORKS)):
            if value not in ("auto", *known):
                raise UserError(f"no {name} is named {value!r}; {suggest(value, ('auto', *known))}")
        if needs_radio and network == "wired":
            raise UserError(_NO_RADIO_LINK)
        passed_over: dict[str, list[str]] = {}
        for one_engine in (e for e in ENGINES if engine in ("auto", e)):
            if obstacle := self.engine_obstacle(one_engine):
                passed_over.setdefault(str(obstacle), []).append(f"the {one_engine} engine")
                continue
            for one in (n for n in NETWORKS if network in ("auto", n)):
                why: Obstacle | str | None = self._network_obstacle(one_engine, one)
                doubt = None if why or one != "mininet-wifi" else checks.untested_mininet_wifi()
                if network == "auto":
                    why = why or (_NO_RADIO_LINK if needs_radio and one == "wired" else doubt)
                if not why:
                    remarks = _explain("Not using", passed_over) + ([str(doubt)] if doubt else [])
                    return Choice(one_engine, one, tuple(remarks))
                passed_over.setdefault(str(why), []).append(f"{one} on the {one_engine} engine")
        raise UserError("\n".join(_explain("cannot use", passed_over)))

    def _network_obstacle(self, engine: EngineName, network: NetworkName) -> Obstacle | None:
        if engine == "host" and network != "wired" and self._radios:
            return self._radios
        upstream = checks.no_mininet_wifi() if network == "mininet-wifi" else None
        return upstream or checks.missing_programs(_PROGRAMS[network])

    @cached_property
    def _tools(self) -> Obstacle | None:
        return checks.not_linux() or checks.missing_programs(_ANY_NETWORK)

    @cached_property
    def _world(self) -> Obstacle | None:
        return checks.no_namespaces()

    @cached_property
    def _warp(self) -> Obstacle | None:
        return checks.unsuitable_for_warp() or checks.no_guest()

    @cached_property
    def _host(self) -> Obstacle | None:
        return checks.no_links() or checks.confined_broker()

    @cached_property
    def _radios(self) -> Obstacle | None:
        return checks.no_radios()


def _explain(verdict: str, passed_over: dict[str, list[str]]) -> list[str]:
    return [f"{verdict} {' or '.join(what)}: {why}" for why, what in passed_over.items()]
