"""What a campaign file may say, and the runs that it stands for."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from capture.dataset.index import SPLITS, Member, Split
from capture.errors import UserError
from testbed import scenarios
from testbed.planning.documents import read_document, validate
from testbed.planning.names import built_in, locate, suggest
from testbed.planning.plan import Plan
from testbed.planning.planner import make_plan
from testbed.planning.scenario import Scenario, Selector, load_scenario

FOLDER = Path(__file__).parents[1] / "campaigns"
MAX_RUNS = 5000


class Batch(BaseModel):
    """Each scenario on each grid, `repeats` times. Every run takes the next seed."""

    model_config = ConfigDict(extra="forbid")

    split: Split
    scenarios: Literal["all"] | Selector
    grids: Selector = Field([], description="By default, each scenario's own.")
    first_seed: int = Field(ge=0)
    repeats: int = Field(1, ge=1, le=MAX_RUNS)
    duration: float | None = None
    size: int | None = None
    parameters: dict[str, Any] = Field(
        {}, description="Values or ranges that replace those of every attack that has the field."
    )


class Campaign(BaseModel):
    """A gridrange campaign: the runs of a dataset."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    runs: list[Batch] = Field(min_length=1)


@dataclass(frozen=True)
class Job:
    """One run to make."""

    member: Member
    plan: Plan


def load_campaign(name_or_file: str) -> tuple[Campaign, list[Job]]:
    """Read a campaign and plan all its runs, so that any fault shows before one is made."""
    path = locate(name_or_file, FOLDER, ".yaml", "campaign")
    campaign = read_document(path, Campaign)
    jobs: list[Job] = []
    for number, batch in enumerate(campaign.runs):
        try:
            jobs += _jobs(batch, path.parent, room=MAX_RUNS - len(jobs))
        except UserError as error:
            raise UserError(f"{path}: runs[{number}]: {error}") from error
    owners: dict[int, Member] = {}
    for job in jobs:
        if (first := owners.setdefault(job.member.seed, job.member)) is not job.member:
            raise UserError(
                f"{path}: {first.id} and {job.member.id} have the same seed; "
                "leave more room between the batches' first_seed"
            )
    if empty := [split for split in SPLITS if all(job.member.split != split for job in jobs)]:
        raise UserError(f"{path}: the {empty[0]} split has no runs")
    return campaign, jobs


def _jobs(batch: Batch, beside: Path, room: int) -> list[Job]:
    def located(name: str) -> str:
        return str(beside / name) if (beside / name).is_file() else name

    names = built_in(scenarios.FOLDER, ".yaml") if batch.scenarios == "all" else batch.scenarios
    grids: list[str | None] = [*map(located, batch.grids)] or [None]
    if len(names) * len(grids) * batch.repeats > room:
        raise UserError(f"a campaign has at most {MAX_RUNS} runs")
    loaded = _overridden({name: load_scenario(located(name)) for name in names}, batch.parameters)
    jobs = []
    combinations = itertools.product(range(batch.repeats), grids, loaded)
    for seed, (_, grid, name) in enumerate(combinations, batch.first_seed):
        plan = make_plan(
            loaded[name], name,
            seed=seed, grid_name=grid, size=batch.size, duration_s=batch.duration,
        )  # fmt: skip
        member = Member(
            # Only letters, digits and hyphens: safe as a path, and in a spreadsheet.
            id=re.sub(r"[^A-Za-z0-9]+", "-", f"{plan.scenario}-{plan.grid}-{seed}").strip("-"),
            split=batch.split,
            scenario=plan.scenario,
            grid=plan.grid,
            seed=seed,
            duration_s=plan.duration_s,
        )
        jobs.append(Job(member, plan))
    return jobs


def _overridden(loaded: dict[str, Scenario], parameters: dict[str, Any]) -> dict[str, Scenario]:
    documents = {name: scenario.model_dump() for name, scenario in loaded.items()}
    attacks = [attack for document in documents.values() for attack in document["attacks"]]
    known = {field for attack in attacks for field in attack}
    for field, value in parameters.items():
        if field not in known:
            raise UserError(f"parameters: no attack here has {field!r}; {suggest(field, known)}")
        for attack in (attack for attack in attacks if field in attack):
            attack[field] = value
    return {name: validate(documents[name], type(loaded[name]), name) for name in loaded}
