"""The list of planned work, against the events that really happen."""

from collections import Counter

from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.planning.work import planned_work

KINDS = {"open": "switching", "take": "inventory", "update": "firmware", "sign": "login"}
KINDS |= {"replace": "replacement"}


def test_the_list_is_mostly_right_and_never_exact():
    plan = make_plan(load_scenario("benign"), "benign", seed=3, duration_s=86_400)
    listed = planned_work(plan)
    assert listed == planned_work(plan.model_copy(deep=True))
    assert all((plan.clock_s + t) % 60 == 0 for work in listed for t in (work.start, work.end))
    found, used = Counter(), set()
    for event in (each for each in plan.events if each.kind in KINDS.values()):
        offsets = (
            (max(work.start - event.start, event.start - work.end, 0), number)
            for number, work in enumerate(listed)
            if KINDS[work.work.split()[0]] == event.kind
            and work.devices in ((), (plan.by_name[event.device].ip,))
        )
        off_s, nearest = min(offsets, default=(plan.duration_s, None))
        assert off_s <= 120 or event.kind in ("login", "firmware")
        found["unlisted" if off_s > 120 else "slipped" if off_s else "inside"] += 1
        used.add(nearest)
    assert found["inside"] > 0.7 * found.total()
    assert min(found["unlisted"], found["slipped"], len(listed) - len(used)) > 0.02 * found.total()
