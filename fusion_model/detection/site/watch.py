"""Hold a capture's slices against a profile, and against the list of planned work."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Final, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fusion_model.detection.planned import Planned
from fusion_model.detection.sightings import Sighting, flow_of
from fusion_model.detection.site import departures
from fusion_model.detection.site.departures import Context, Departure
from fusion_model.detection.site.facts import Facts, facts_in, key_of
from fusion_model.detection.site.roles import NOBODY, Roles, is_group
from fusion_model.detection.site.silence import Silence
from fusion_model.detection.site.suspicion import Deed, Suspicion
from fusion_model.inputs.slices import FLOW_COLUMNS, slice_seconds
from fusion_model.inputs.table import Table
from fusion_model.models.model import Verdicts
from fusion_model.models.profile import MOST_FACTS, Fact, Kind, Profile

_MOST_A_SENDER, _MOST_A_SECOND = 16, 256
"""Departures of one kind that are looked at in one second. A flood has thousands, all alike."""
_MOST_MILD_A_SECOND: Final = 16
"""Known hosts that are served, or that garble a message. A site with more does so all day, and
they must not crowd out a command, a search or a stranger."""
_UNKNOWN, _ANY = (math.inf, -math.inf), (-math.inf, math.inf)
_ORDERS: Final = ("write", "disrupt")
_SERVED: Final = ("S1", "S2", "S3", "SF", "RSTO", "RSTR", "OTH")


class Watch:
    """`masters` are pairs of a master and its device that are known besides the profile's.

    With no `profile`, it can judge only commands, and those only if it has `planned` work and the
    address of the `control_centre`.
    """

    def __init__(
        self,
        profile: Profile | None,
        planned: Planned | None,
        control_centre: str | None,
        masters: set[tuple[str, str]],
    ) -> None:
        self._profile, self._planned, self._control_centre = profile, planned, control_centre
        self._masters, self._roles = masters, Roles(profile or Profile())
        self._bounds: dict[Kind, dict[str, tuple[float, float]]] = {}
        for fact, habit in self._roles.profile.habits.items():
            # With a list of planned work, a command is not right just for having been seen before.
            if not self._needs_a_plan(fact):
                known = self._bounds.setdefault(fact.kind, {})
                known[key_of(fact)] = departures.bounds(fact, habit)
        self._regular_senders = pa.array({who for who, _ in self._roles.regular}, pa.string())
        self._hosts = pa.array(self._roles.hosts, pa.string())
        self._suspicion = Suspicion()
        self._silence: Silence | None = None

    def observe(self, table: Table) -> list[Sighting]:
        """Take in the next slices. What their last second brings comes with the next call."""
        if self._profile is None and (self._planned is None or self._control_centre is None):
            return []
        seconds, deeds = slice_seconds(table.rows), list[Deed]()
        if self._silence is None:
            self._silence = Silence(self._roles.profile, int(seconds[0]))
        for facts in facts_in(table, kinds=get_args(Kind) if self._profile else ("function",)):
            if facts.kind == "messages":
                self._silence.hear(facts)
            deeds += self._deeds(table, facts)
        deeds.sort(key=lambda deed: deed.time)
        found = [
            sighting
            for time, own in groupby(deeds, key=lambda deed: deed.time)
            for sighting in self._suspicion.add(time, list(own))
        ]
        return sorted(found + self.advance(int(seconds[-1])), key=lambda each: each.time)

    def excuse(self, table: Table, verdicts: Verdicts) -> Verdicts:
        """A master that calls a stopped device again and again is no flood. Its rate is watched."""
        called, number = np.array(verdicts.classes)[verdicts.predicted], table.numbers.line
        calls = (called == "dos") & (number("syn_packets") > 0) & (number("fwd_bytes") == 0)
        rows = table.rows.select(["src_ip", "dst_ip", "conflicting_mac"])
        masters = _are_among(rows["src_ip"], self._regular_senders)
        places, flagged = np.flatnonzero(calls & masters), verdicts.flagged.copy()
        for place, row in zip(places, rows.take(places).to_pylist(), strict=True):
            is_usual = (row["src_ip"], row["dst_ip"]) in self._roles.regular
            flagged[place] = not is_usual or bool(row["conflicting_mac"])
        return replace(verdicts, flagged=flagged)

    def advance(self, clock_s: float) -> list[Sighting]:
        """What has become due by `clock_s`. The end of the input, at infinity, is no silence."""
        found = self._suspicion.advance(clock_s)
        if self._silence and math.isfinite(clock_s):
            found += (
                each
                for each in self._silence.advance(clock_s)
                if not (self._planned and self._planned.may_stop(each.time, each.harmed))
            )
        return sorted(found, key=lambda each: each.time)

    def _needs_a_plan(self, fact: Fact) -> bool:
        if self._planned is None or fact.kind != "function" or fact.detail not in _ORDERS:
            return False
        pair = (fact.who, fact.whom)
        is_master = pair in self._roles.masters or pair in self._masters
        return not is_master and fact.who != self._control_centre

    def _deeds(self, table: Table, facts: Facts) -> Iterator[Deed]:
        known = self._bounds.setdefault(facts.kind, {})
        low, high = np.array([known.get(key, _UNKNOWN) for key in facts.keys])[facts.codes].T
        beyond = (facts.amounts < low) | (facts.amounts > high)
        if facts.kind in ("report", "command"):  # A new point is told by the request for it.
            beyond &= low <= high
        elif facts.kind == "conversation":  # Offices announce themselves all day.
            beyond &= (low <= high) | ~np.asarray(table.rows["is_announcement"])[facts.rows]
        if self._profile is None:
            beyond &= np.array([self._needs_a_plan(facts.fact(n)) for n in range(len(facts.keys))])[
                facts.codes
            ]
        if not beyond.any():
            return
        chosen = np.flatnonzero(beyond)
        is_mild = self._are_mild(table, facts, chosen) & (low > high)[chosen]
        chosen = _first_few(table, facts, chosen, is_mild)
        rows = facts.rows[chosen]
        found = table.rows.select([*FLOW_COLUMNS, "flag"]).take(rows).to_pylist()
        messages, answers = (
            table.numbers.take(rows).lines(["grid_messages", "bwd_packets"]).tolist()
        )
        for place, (sighting, row) in enumerate(zip(chosen.tolist(), found, strict=True)):
            fact, time = facts.fact(facts.codes[sighting]), int(facts.seconds[sighting]) + 1
            is_answered = row["flag"] in _SERVED and (
                answers[place] > 0 or fact.who != row["src_ip"]
            )
            context = Context(
                messages[place] > 0, is_answered, self._planned is not None, self._control_centre
            )
            departure = self._weigh(fact, float(facts.amounts[sighting]), context)
            is_settled = departure is None or self._suspicion.has_accepted(fact)
            if is_settled and key_of(fact) not in known and len(known) < 2 * MOST_FACTS:
                known[key_of(fact)] = _ANY  # So that it is not weighed again every second.
            if departure and not self._is_planned(fact, time):
                key = (fact, time) if departure.deed == "rate" else fact
                yield Deed(time, key, departure, *self._parties(fact, row), flow_of(row))

    def _are_mild(
        self, table: Table, facts: Facts, sightings: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        rows = facts.rows[sightings]
        if facts.kind == "function":
            mild = table.numbers.line("grid_messages")[rows] == 0
        elif facts.kind == "conversation":
            mild = _are_among(table.rows["flag"].take(rows), pa.array(_SERVED))
            mild = mild & (table.numbers.line("bwd_packets")[rows] > 0)
        else:
            return np.zeros(len(rows), bool)
        return np.asarray(mild & _are_among(table.rows["src_ip"].take(rows), self._hosts))

    def _weigh(self, fact: Fact, amount: float, context: Context) -> Departure | None:
        if self._needs_a_plan(fact):
            return departures.unplanned_command(fact)
        if habit := self._roles.profile.habits.get(fact):
            return departures.weigh_amount(fact, habit, amount, self._roles)
        return departures.weigh_new(fact, self._roles, context)

    def _is_planned(self, fact: Fact, time: int) -> bool:
        if self._planned is None:
            return False
        if fact.kind == "address":
            is_repair = fact.what not in self._roles.ips and self._planned.may_stop(
                time, [fact.who]
            )
            if is_repair:
                self._suspicion.accept(fact)
            return is_repair
        is_order = fact.kind != "conversation" and fact.detail.startswith(_ORDERS)
        return self._planned.allows(time, fact.who, fact.whom, commands=is_order)

    def _parties(
        self, fact: Fact, row: dict[str, Any]
    ) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """Who is suspected, as one key and as addresses, and who is harmed."""
        roles, who, whom = self._roles, fact.who, fact.whom
        if fact.kind == "command":  # Its fact is about the device, and the sender is the other end.
            who, whom = row["src_ip" if who == row["dst_ip"] else "dst_ip"] or "", who
        who = who or row["src_mac"]
        mac = row["dst_mac" if who == row["dst_ip"] else "src_mac"] or ""
        harmed = [whom] if whom and not is_group(whom) else []
        if roles.is_gateway(mac):
            return who, (who,), tuple(harmed)
        if who in roles.macs and mac not in roles.macs[who]:  # The address is a victim's.
            return mac, (*sorted(roles.ips.get(mac, ())), mac), (who, *harmed)
        own = sorted(roles.ips.get(mac, ())) or [who]
        return (
            mac,
            tuple(each for each in dict.fromkeys((*own, mac)) if each not in NOBODY),
            tuple(harmed),
        )


def _are_among(column: pa.ChunkedArray, words: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(column, words))


def _first_few(
    table: Table, facts: Facts, sightings: NDArray[np.intp], is_mild: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """One sighting of each fact in each second, and no more than the limits."""
    seconds = facts.seconds[sightings] - facts.seconds.min()
    kept = np.sort(np.unique(facts.codes[sightings] << 32 | seconds, return_index=True)[1])
    macs = table.rows["src_mac"].take(facts.rows[sightings[kept]]).fill_null("").combine_chunks()
    senders = np.asarray(macs.dictionary_encode().indices).astype(np.int64)
    queues = seconds << 1 | is_mild
    kept = kept[_turns(senders << 32 | queues[kept]) < _MOST_A_SENDER]
    most = np.where(is_mild[kept], _MOST_MILD_A_SECOND, _MOST_A_SECOND)
    return sightings[kept[_turns(queues[kept]) < most]]


def _turns(groups: NDArray[np.int64]) -> NDArray[np.intp]:
    """How many of its group come before each member."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), np.intp)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns
