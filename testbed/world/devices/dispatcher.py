"""The control centre's decisions: state estimation, voltage control, set-points and restoration."""

import numpy as np

from powergrid.estimation import Estimate, Estimator
from powergrid.feeder import SETTINGS
from powergrid.telemetry import Reading
from testbed.planning.plan import Device
from testbed.world.devices.control_centre import ControlCentre

CYCLE_S = 5
_DEADBAND_PU, _HIGH_PU, _LOW_PU, _DEAD_PU = 0.014, 1.05, 0.95, 0.5
_RESTORE_AFTER_S = 20
_REFRESH_S = 45


class Dispatcher:
    """Acts on the readings as they were reported. Bad data raises an alarm, and nothing more."""

    def __init__(self, centre: ControlCentre) -> None:
        self.estimate: Estimate | None = None
        self.hold_open_until_s: dict[str, float] = {}
        """Breakers that are meant to be open, or that an operator is still looking into."""
        self._centre = centre
        self._site = centre.site
        self._rng = centre.site.rng("dispatcher")
        self._estimator = Estimator(centre.site.plan.feeder)
        plan, index = centre.site.plan, centre.site.plant.index
        taps = {d.element or "": d.name for d in plan.field_devices if d.kind == "tap-changer"}
        self._regulated: dict[str, dict[str, int]] = {name: {} for name in taps.values()}
        """The devices that each tap feeds, down to the next tap, with their elements' rows."""
        for device in plan.field_devices:
            supply = plan.feeder.supply_of(element := device.element or "")
            if tap := next((taps[branch] for branch in supply if branch in taps), None):
                self._regulated[tap][device.name] = index[element]
        self._ordered: dict[str, tuple[int, str, float]] = {}
        """Each tap's unconfirmed order, the device whose voltage led to it, and its time."""
        self._last_error_pu = dict.fromkeys(taps.values(), 0.0)

    def cycle(self) -> None:
        """Look at the grid once, and give any orders."""
        site, readings = self._site, self._centre.current()
        self.estimate = self._estimator.estimate(readings, site.plan.clock_s + site.clock.now())
        if self.estimate and self.estimate.bad_data:
            site.journal.note("bad-data", "control-centre", suspect=self.estimate.suspect)
        for device in site.plan.field_devices:
            if device.kind in ("meter", "sensor", "phasor-unit"):
                continue
            reading = Reading(*readings[site.plant.row(device)].tolist())
            if np.isnan(reading.setting):
                continue
            if device.kind == "breaker":
                order = self._restore(device, reading)
            elif device.kind == "tap-changer":
                order = self._regulate(device.name, reading, readings[:, 0].tolist())
            else:
                order = self._set_point(device, reading)
            if order is not None:
                self._centre.orders[device.name] = order

    def _restore(self, breaker: Device, reading: Reading) -> int | None:
        now = self._site.clock.now()
        if reading.setting:
            if self.hold_open_until_s.get(breaker.name, now) < now:
                del self.hold_open_until_s[breaker.name]
            return None
        return (
            1
            if now >= self.hold_open_until_s.setdefault(breaker.name, now + _RESTORE_AFTER_S)
            else None
        )

    def _regulate(self, tap: str, reading: Reading, voltages: list[float]) -> int | None:
        """Centre the highest and lowest voltage on 1 pu, after two cycles outside the deadband."""
        if (order := self._ordered.get(tap)) and order[0] == reading.setting:
            _, because, decided = self._ordered.pop(tap)
            self._site.journal.note("regulated", tap, because=because, decided=decided)
        fed = ((voltages[row], name) for name, row in self._regulated[tap].items())
        live = [each for each in fed if each[0] > _DEAD_PU] or [(1.0, tap)]
        (low_pu, low), (high_pu, high) = min(live), max(live)
        error_pu = (low_pu + high_pu) / 2 - 1
        last_pu, self._last_error_pu[tap] = self._last_error_pu[tap], error_pu
        if not (min(error_pu, last_pu) > _DEADBAND_PU or max(error_pu, last_pu) < -_DEADBAND_PU):
            return None
        self._last_error_pu[tap] = 0
        lowest, _, highest = SETTINGS["transformer"]
        position = round(reading.setting) + (1 if error_pu < 0 else -1)
        if not lowest <= position <= highest:
            return None
        self._ordered[tap] = (position, low if error_pu < 0 else high, self._site.clock.epoch())
        return position

    def _set_point(self, device: Device, reading: Reading) -> int | None:
        """Curtail what strains the voltage, and otherwise repeat the set-point now and then."""
        setting, voltage = round(reading.setting), reading.voltage_pu
        if voltage < _DEAD_PU:
            return None
        if device.kind == "battery":
            wanted = int(np.clip(round((voltage - 1) * 200) * 10, -100, 100))
            wanted = setting + int(np.clip(wanted - setting, -10, 10)) * (
                abs(wanted - setting) > 10
            )
        else:
            strained = voltage < _LOW_PU if device.kind == "charger" else voltage > _HIGH_PU
            wanted = max(setting - 10, 0) if strained else min(setting + 10, 100)
        return wanted if wanted != setting or self._rng.random() < CYCLE_S / _REFRESH_S else None
