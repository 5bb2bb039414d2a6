"""Weigh a fact that the profile lacks, or an amount beyond it, and say it in an operator's words.

A weight of `SURE` raises an incident by itself. Weights fall where the profile is short, and where
the host did new things even in normal traffic.
"""

from typing import Final, NamedTuple

from capture.flows.readings import UNKNOWN_FUNCTION
from fusion_model.detection.site.facts import MALFORMED
from fusion_model.detection.site.roles import NOBODY, Roles, is_grid_port, service_name
from fusion_model.inputs.table import ANOMALY
from fusion_model.models.profile import Fact, Habit

SURE: Final = 9.0
_DAY_S: Final = 86_400
_LEAST_EXCESS_PER_S, _MOST_USUAL_FACTOR = 50, 5
_FEWEST_VALUES: Final = 20
_FAIRLY: Final = 0.5
"""Below this certainty, a round of many devices may be routine that was not yet seen."""


class Departure(NamedTuple):
    """Of one `deed`, only the heaviest counts in full. `spreads` says that more of it adds."""

    deed: str
    weight: float
    label: str
    words: str
    spreads: bool = True


class Context(NamedTuple):
    """What is known of a sighting besides its fact."""

    is_grid: bool
    """Its slice has messages of a grid protocol."""
    is_answered: bool
    has_plan: bool
    """A list of planned work was given, so what is not on it was not planned."""
    control_centre: str | None


def weigh_new(fact: Fact, roles: Roles, context: Context) -> Departure | None:
    """None if it is no news, or if a fact of another kind tells it better."""
    if fact.who in NOBODY:
        return None
    match fact.kind:
        case "address":
            return _address(fact, roles, context)
        case "conversation":
            return _conversation(fact, roles, context)
        case "messages" if ":" in fact.who and len(fact.who) == len("00:00:00:00:00:00"):
            words = f"{fact.who} sends {fact.service} messages, and never did before"
            return Departure("conversation", SURE, ANOMALY, words)
        case "function":
            return _function(fact, roles, context)
        case "point":
            return _point(fact, roles)
    return None


def unplanned_command(fact: Fact) -> Departure:
    """A command that is no master's, where all planned work is known."""
    words = f"{_sent(fact)}, but is not its master, and no such work was planned"
    return Departure("command", SURE, "injection", words)


def bounds(fact: Fact, habit: Habit) -> tuple[float, float]:
    """The amounts of a known fact that are no departure."""
    match fact.kind:
        case "conversation" | "messages":
            if fact.kind == "messages" or is_grid_port(fact.service) or fact.service == "arp":
                most = max(habit.high * _MOST_USUAL_FACTOR, habit.high + _LEAST_EXCESS_PER_S)
                return 0, most
        case "point" if habit.low > 0:
            return 0, habit.high
        case "report" | "command" if habit.seconds >= _FEWEST_VALUES:
            # Any quantity can fall to zero, and a counter grows: only far beyond both is news.
            reach = max(habit.high - habit.low, abs(habit.high), abs(habit.low))
            if reach > 1:
                return min(habit.low, 0) - reach, max(habit.high, 0) + reach
    return -float("inf"), float("inf")


def weigh_amount(fact: Fact, habit: Habit, amount: float, roles: Roles) -> Departure:
    """An amount outside its `bounds`."""
    if fact.kind in ("report", "command"):
        verb = "reported" if fact.kind == "report" else "was commanded"
        words = (
            f"{fact.who} {verb} {amount:g} for {_place(fact.what, fact.detail)}, which has only "
            f"been from {habit.low:g} to {habit.high:g}"
        )
        weight = 3 + (SURE - 3) * min(roles.profile.seconds / _DAY_S, 1)  # Loads go by the day.
        return Departure("value", weight, ANOMALY, words, spreads=False)
    if fact.kind == "point":
        words = f"{fact.who} asked {fact.whom} for {amount:g} points, and never over {habit.high:g}"
        return Departure("point", 3, ANOMALY, words)
    unit = "messages" if fact.kind == "messages" else "packets"
    words = (
        f"{fact.who} sent {fact.whom} {amount:,.0f} {service_name(fact.service)} {unit} in a "
        f"second, and never over {habit.high:,.0f} before"
    )
    return Departure("rate", 4, "dos", words)


def _address(fact: Fact, roles: Roles, context: Context) -> Departure | None:
    ip, mac = fact.who, fact.what
    if ip not in roles.macs or roles.is_gateway(mac):
        return None
    if owners := [each for each in roles.ips.get(mac, ()) if (":" in each) == (":" in ip)]:
        return Departure("address", SURE, "mitm", f"{min(owners)} ({mac}) is posing as {ip}")
    words = f"{ip} now comes from {mac}, and before from {min(roles.macs[ip])}"
    # One address with new hardware may be a repair. Two are a man in the middle.
    return Departure("address", SURE if context.has_plan else 5.5, ANOMALY, words)


def _conversation(fact: Fact, roles: Roles, context: Context) -> Departure | None:
    client, server, service = fact.who, fact.whom, fact.service
    name = service_name(service)
    if service == "arp":
        if server in roles.hosts or server == client:
            return None
        words = f"{client} asked for addresses that nobody here has, such as {server}"
        return Departure("search", 2.5, "probe", words)
    if client in roles.clients.get((server, service), ()) or server in roles.clients.get(
        (client, service), ()
    ):
        return None
    is_grid = context.is_grid or is_grid_port(service)
    if client not in roles.hosts:
        weight = SURE if is_grid or server in roles.parties else SURE * roles.maturity
        weight = 3 if roles.is_common(server, service) else weight
        weight /= max(roles.novelty["host", "grid" if is_grid else ""], 1)
        words = f"{client} is new here, and used {name} on {server}"
        return Departure("stranger", weight, ANOMALY, words)
    if roles.is_common(server, service):
        return None
    certainty = roles.certainty(client)
    weight = SURE * (certainty if is_grid or client in roles.field_devices else roles.maturity)
    weight /= max(roles.novelty["conversation", client], 1)
    weight /= 2 if service in roles.uses.get(client, ()) else 1
    if not context.is_answered:
        words = f"{client} tried {name} on {server}, which it never did, and got no service"
        return Departure("search", max(weight, 2.5), ANOMALY, words)
    words = f"{client} used {name} on {server}, and never did before"
    return Departure("conversation", weight, ANOMALY, words, spreads=certainty > _FAIRLY)


def _function(fact: Fact, roles: Roles, context: Context) -> Departure | None:
    pair, novelty = (fact.who, fact.whom), roles.novelty["function", fact.who]
    history = "never sent it that" if pair in roles.commanded else "has never commanded it"
    words = f"{_sent(fact)}, and {history} before"
    if fact.detail == "disrupt":
        return Departure("command", SURE, "injection", words)
    if fact.detail == "write":
        is_master = pair in roles.masters or fact.who == context.control_centre
        if fact.who in roles.operators or fact.who == context.control_centre:
            # Operators work many devices, and each of them seldom.
            return Departure("operation", 3 if is_master else 6, ANOMALY, words, spreads=False)
        certainty = roles.certainty(fact.who)
        weight = SURE * (roles.maturity if is_master else certainty)
        return Departure("command", weight, "injection", words, spreads=certainty > _FAIRLY)
    if fact.what == MALFORMED:
        service = service_name(fact.service)
        words = (
            f"{fact.who} and {fact.whom} exchanged malformed {service} data, and never did before"
        )
        return Departure("junk", SURE * roles.maturity / (1 + roles.junk), ANOMALY, words)
    if fact.what.startswith(UNKNOWN_FUNCTION):
        words = f"{_sent(fact)}, which is not a usual one, and never did before"
        return Departure("junk", SURE * roles.maturity / max(novelty, 1), ANOMALY, words)
    # What a master says on connecting is missing from a capture that began midway.
    weight = (3 if fact.detail == "read" else 1) * roles.certainty(fact.who)
    words = f"{_sent(fact)}, and never did before"
    return Departure("function", weight / max(novelty, 1), ANOMALY, words, spreads=False)


def _point(fact: Fact, roles: Roles) -> Departure | None:
    action, _, point = fact.detail.partition(" ")
    if action == "report":
        if (fact.who, fact.whom) not in roles.regular and fact.who not in roles.hosts:
            return None
        owners = roles.publishers.get((fact.whom, fact.what), set())
        if len(owners) == 1:
            words = f"{fact.who} reported as {fact.what!r}, which only {min(owners)} did before"
            return Departure("command", SURE, "injection", words)
        if owners or roles.role(fact.who) == "hub":
            return None
        words = f"{fact.who} reported as {fact.what!r}, and never did before"
        return Departure("point", 4 / max(roles.novelty["point", fact.who], 1), ANOMALY, words)
    is_write = action != "read"
    verb = "wrote" if is_write else "read"
    words = f"{fact.who} {verb} {_place(fact.what, point)} of {fact.whom}, and never did before"
    if is_write and (fact.who, fact.whom) not in roles.commanded:
        return None
    weight = (4 if is_write else 2.5) / max(roles.novelty["point", fact.who], 1)
    return Departure("point", weight, ANOMALY, words)


def _sent(fact: Fact) -> str:
    return f"{fact.who} sent {fact.whom} the {fact.service} request `{fact.what}`"


def _place(unit: str, point: str) -> str:
    return f"{point} of unit {unit}" if unit.isdigit() else " of ".join(filter(None, (point, unit)))
