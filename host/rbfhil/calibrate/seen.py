"""How a unit that is at hand compares with its records."""

from dataclasses import dataclass, replace

from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.history import Standing, standing
from rbfhil.calibrate.renaming import FormerModel, dormant_calibration, owner, ways_on
from rbfhil.link.device import Device

_LEARNED = (
    "The unit has learned in service since its last record, so its certificate no longer describes "
    "its model. `calibrate --adjust none` checks it as it is."
)


@dataclass(frozen=True)
class Seen:
    """One model of one unit. With the defaults, only its records were seen."""

    history: History
    name: str = ""
    """Which model, if the unit has several."""
    mismatch: str | None = None
    dormant: bool = False
    learned: bool = False
    unstamped: str = ""
    """That it lacks its calibration's stamp, in words."""
    is_empty: bool = False
    """No model is live."""

    def standing(self, interval_months: int | None) -> Standing:
        row = standing(self.history, interval_months)
        if self.mismatch and not self.history.open_run:
            state = "DORMANT" if self.dormant else "NO MODEL" if self.is_empty else "REPLACED"
            return replace(row, name=self.name or row.name, due=None, state=state)
        return replace(row, state=f"{row.state}, but has learned") if self.learned else row

    @property
    def prefix(self) -> str:
        return f"{self.name}: " * bool(self.name)

    @property
    def warning(self) -> str:
        if self.mismatch:
            return f"{self.prefix}{self.mismatch[0].upper()}{self.mismatch[1:]}."
        text = _LEARNED if self.learned else self.unstamped
        return text and self.prefix + text


def see(history: History, device: Device, former: dict[str, FormerModel]) -> Seen:
    """For the model that is selected."""
    status, name = device.status(), device.name * (len(device.names) > 1)
    stamp, live = status.stamp, device.live_model()
    dormant = dormant_calibration(device)
    if dormant and not (history.open_run or history.is_dormant(device) or history.changes()):
        why = device.warning() or "the application runs the factory model instead"
        way_on = f". {ways_on(former)}" if former else ""
        shown = history if history.records else owner(former, dormant) or history
        return Seen(shown, name, f"the unit's {dormant} is dormant: {why}{way_on}", dormant=True)
    # A unit that holds what a damaged record left has not been replaced. It is only due.
    mismatch = None if stamp and stamp.id in history.damaged else history.mismatch(device)
    is_spare = not (history.records or status.warning or device.has_factory_model)  # Never used.
    if not mismatch and (dormant or (live is None and not is_spare)):
        what = f"the unit's {dormant} is dormant" if dormant else "no model is live"
        mismatch = ": ".join(filter(None, [what, device.warning()]))
    # A stored model with no stamp is protected as it is.
    is_exposed = device.keeps_stamps and (stamp or status.is_as_new)
    missing = history.missing_stamp(stamp, live) if is_exposed else None
    return Seen(
        history,
        name,
        mismatch,
        history.is_dormant(device) or bool(dormant),
        history.has_learned(device),
        wording.unstamped_note(missing.id, device.name, stamp) if missing else "",
        live is None,
    )
