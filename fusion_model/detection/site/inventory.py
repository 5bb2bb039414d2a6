"""A profile for people: its hosts and its conversations, as CSV and as a page."""

import csv
from collections import defaultdict
from ipaddress import ip_address
from pathlib import Path
from typing import Final

from fusion_model.detection.site.roles import Roles, service_name
from fusion_model.evaluation.page import Listing, html_page
from fusion_model.models.card import ASSETS, CONVERSATIONS, PROFILE_PAGE
from fusion_model.models.profile import Habit, Profile

_MOST_IN_A_CELL, _MOST_ON_THE_PAGE = 12, 2000
_FORMULA: Final = ("=", "+", "-", "@", "\t", "\r")


def write_profile(profile: Profile, folder: Path) -> None:
    """The profile itself, and the files that show it."""
    profile.write(folder)
    roles = Roles(profile)
    assets, conversations = _assets(roles), _conversations(profile)
    for name, listing in ((ASSETS, assets), (CONVERSATIONS, conversations)):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            # A topic's name comes off the wire, and must not run as a spreadsheet's formula.
            rows = (
                ["'" * cell.startswith(_FORMULA) + cell for cell in row] for row in listing.rows
            )
            csv.writer(file).writerows([listing.header, *rows])
    listings = [assets, conversations, _values(profile)]
    notes = [f"Learnt from {profile.seconds:,} s of traffic."]
    notes += ["It is full: later facts were left out."] * profile.is_full
    notes += [
        f"{each.title} shows the first {_MOST_ON_THE_PAGE:,} of {len(each.rows):,} rows."
        for each in listings
        if len(each.rows) > _MOST_ON_THE_PAGE
    ]
    shown = [Listing(each.title, each.header, each.rows[:_MOST_ON_THE_PAGE]) for each in listings]
    (folder / PROFILE_PAGE).write_text(html_page("Site profile", shown, notes, []), "utf-8")


def _assets(roles: Roles) -> Listing:
    serves, protocols = defaultdict(set), defaultdict(set)
    for server, service in roles.clients:
        serves[server].add(service)
    for fact, _ in roles.profile.of("messages"):
        protocols[fact.who].add(fact.service)
    rows = [
        [
            host,
            _some(roles.macs.get(host, set())),
            roles.role(host),
            _some(protocols[host]),
            *(
                _some({service_name(each) for each in services - {"arp"}})
                for services in (serves[host], roles.uses.get(host, set()))
            ),
            str(roles.novelty["conversation", host]),
        ]
        for host in sorted(roles.hosts, key=_in_order)
    ]
    header = ("address", "mac", "role", "protocols", "serves", "uses", "late_conversations")
    return Listing("Hosts", header, rows)


def _conversations(profile: Profile) -> Listing:
    functions, points = defaultdict(set), defaultdict(set)
    for fact, _ in profile.of("function"):
        functions[fact[1:4]].add(fact.what)
    for fact, _ in profile.of("point"):
        points[fact[1:4]].add(f"{fact.what}: {fact.detail}")
    rows = [
        [
            fact.who,
            fact.whom,
            service_name(fact.service)
            if fact.kind == "conversation"
            else f"{fact.service} messages",
            _rhythm(habit, profile),
            str(habit.seconds),
            str(habit.longest_gap_s),
            f"{habit.high:.0f}",
            _some(functions[fact[1:4]]),
            _some(points[fact[1:4]]),
        ]
        for fact, habit in profile.of("conversation") + profile.of("messages")
        if fact.service != "arp"
    ]
    rows.sort(key=lambda row: (_in_order(row[0]), _in_order(row[1]), row[2]))
    header = ("from", "to", "service", "rhythm", "active_s", "longest_gap_s", "most_per_s")
    return Listing("Conversations", (*header, "functions", "points"), rows)


def _values(profile: Profile) -> Listing:
    rows = [
        [
            fact.who,
            fact.service,
            fact.what,
            fact.detail,
            fact.kind,
            f"{each.low:g}",
            f"{each.high:g}",
        ]
        for fact, each in profile.of("report") + profile.of("command")
    ]
    rows.sort(key=lambda row: _in_order(row[0]))
    return Listing("Values", ("device", "protocol", "unit", "point", "kind", "low", "high"), rows)


def _rhythm(habit: Habit, profile: Profile) -> str:
    if not habit.is_regular(profile.seconds):
        return "now and then"
    return f"every {(habit.last - habit.first) / (habit.seconds - 1):.0f} s"


def _some(words: set[str]) -> str:
    more = len(words) - _MOST_IN_A_CELL
    return "; ".join([*sorted(words)[:_MOST_IN_A_CELL], *[f"and {more:,} more"] * (more > 0)])


def _in_order(address: str) -> tuple[int, bytes]:
    try:
        return ip_address(address).version, ip_address(address).packed
    except ValueError:
        return 9, address.encode()
