"""A grid's wiring: made from a run's plan, or read from a user's file."""

from pathlib import Path

from capture.paths import File
from capture.runs import WIRING
from powergrid.wiring import Instrument, Wiring
from testbed.planning.documents import read_document
from testbed.planning.plan import Plan


def wiring_of(plan: Plan) -> Wiring:
    """What the plan's utility would know. It says nothing of attacks or events."""
    known = set(Instrument.model_fields)
    instruments = [Instrument(**device.model_dump(include=known)) for device in plan.field_devices]
    master = plan.by_name["control-centre"].ip
    return Wiring(feeder=plan.feeder, master=master, instruments=instruments)


def read_wiring(path: File | None) -> Wiring | None:
    """The wiring in a JSON or YAML file, or in a run's folder."""
    if path is None:
        return None
    return read_document(Path(path, WIRING) if Path(path).is_dir() else Path(path), Wiring)
