"""The files through which the emulation tells the outside what is happening."""

from pathlib import Path

INSIDE = Path("/run/gridrange/spool")
"""Where the emulation sees the folder, under either engine."""

PLAN, ORIGINS = "plan.json", "origins.pcapng"
JOURNAL, LEDGER, STATES = "journal.jsonl", "ledger.jsonl", "states.bin"
STARTED, OUTCOME, LOG = "started.json", "outcome.json", "emulation.log"
NAMESPACES = "namespaces.json"
