"""The network and the feeder, with what the attacks touched."""

from collections import defaultdict
from html import escape

from gridrange.pages.story import Story
from gridrange.pages.style import ALERT, ATTACK, DEVICE, QUIET, Figure
from powergrid.feeder import Appliance

_MOST_NAMES = 60
_JUNCTIONS = ("top center", "bottom left")  # in turn, so that neighbours' names do not meet


def _parties(story: Story) -> tuple[set[str], set[str]]:
    """The attackers and the victims of the attacks that have begun."""
    begun = [a for a in story.plan.attacks if a.id in {span.id for span in story.attacks}]
    return {n for a in begun for n in a.attackers}, {n for a in begun for n in a.victims}


def _tree(
    parents: dict[str, str], names: dict[str, str], colours: dict[str, str], marked: set[str]
) -> Figure:
    """Draw a tree from left to right. `marked` nodes have the link to their parent in red."""
    children = defaultdict(list)
    for node, parent in parents.items():
        children[parent].append(node)
    (root,) = children.keys() - parents.keys()
    places, rows, pending = {}, 0, [(root, 0)]
    while pending:  # depth first, with a node on the row of its first child
        node, depth = pending.pop()
        places[node] = (depth, -rows)
        rows += not children[node]
        pending += [(child, depth + 1) for child in reversed(children[node])]

    def links(nodes: list[str], colour: str, width: int) -> Figure:
        ends = [(places[parents[node]], places[node]) for node in nodes]
        return {
            "x": [x for (x0, _), (x1, _) in ends for x in (x0, x0, x1, None)],
            "y": [y for (_, y0), (_, y1) in ends for y in (y0, y1, y1, None)],
            "mode": "lines",
            "line": {"color": colour, "width": width},
            "hoverinfo": "skip",
        }

    labels = [escape(names.get(node, "")) for node in places]
    points = {
        "x": [x for x, _ in places.values()],
        "y": [y for _, y in places.values()],
        "text": [
            label if rows <= _MOST_NAMES or node in colours else ""
            for node, label in zip(places, labels, strict=True)
        ],
        "hovertext": [label or escape(node) for node, label in zip(places, labels, strict=True)],
        "hoverinfo": "text",
        "mode": "markers+text",
        "textposition": [
            _JUNCTIONS[depth % 2] if children[node] else "middle right"
            for node, (depth, _) in places.items()
        ],
        "textfont": {"size": 10},
        "cliponaxis": False,
        "marker": {
            "size": [8 if node in names else 4 for node in places],
            "color": [colours.get(node, DEVICE if node in names else QUIET) for node in places],
        },
    }
    return {
        "data": [links(list(parents), QUIET, 1), links(sorted(marked), ATTACK, 3), points],
        "layout": {
            "height": 60 + 14 * min(rows, _MOST_NAMES),
            "margin": {"t": 20, "b": 10, "l": 30, "r": 70},
            "showlegend": False,
            "uirevision": "kept",
            "xaxis": {"visible": False},
            "yaxis": {"visible": False},
        },
    }


def _colours(story: Story) -> dict[str, str]:
    attackers, victims = _parties(story)
    return dict.fromkeys(victims, ALERT) | dict.fromkeys(attackers, ATTACK)


def network_figure(story: Story) -> Figure:
    """Who is attached to what, and the path between attackers and victims."""
    plan, colours = story.plan, _colours(story)
    parents = {
        b.name: plan.segments[b.zone].switch if b.channel else "switch" for b in plan.bridges[1:]
    }
    parents |= {device.name: device.uplink for device in plan.devices}
    bridges = {parents[name] for name in colours}
    path = set(colours) | (bridges - {"switch"} if len(bridges) > 1 else set())
    return _tree(parents, {name: name for name in ("switch", *parents)}, colours, path)


def feeder_figure(story: Story) -> Figure:
    """The feeder from its source outwards, with each element named after its device."""
    plan, (_, victims) = story.plan, _parties(story)
    parents = {
        name: element.bus if isinstance(element, Appliance) else element.upstream
        for name, element in plan.feeder.elements.items()
    }
    elements = {device.name: device.element for device in plan.field_devices if device.element}
    colours = {
        elements[name]: colour for name, colour in _colours(story).items() if name in elements
    }
    names = {element: name for name, element in elements.items()}
    return _tree(
        parents, names | {"source": "source"}, colours, {elements[name] for name in victims}
    )
