"""How a unit that is at hand compares with its records."""

from dataclasses import dataclass, replace

from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.history import Standing, standing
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

    def standing(self, interval_months: int | None) -> Standing:
        row = standing(self.history, interval_months)
        if self.mismatch and not self.history.open_run:
            return replace(row, due=None, state="DORMANT" if self.dormant else "REPLACED")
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


def see(history: History, device: Device) -> Seen:
    """For the model that is selected."""
    status = device.status()
    stamp = status.stamp
    # A stored model with no stamp is protected as it is.
    is_exposed = device.keeps_stamps and (stamp or status.is_as_new)
    missing = history.missing_stamp(stamp, device.live_model()) if is_exposed else None
    return Seen(
        history,
        device.name * (len(device.names) > 1),
        # A unit that holds what a damaged record left has not been replaced. It is only due.
        None if stamp and stamp.id in history.damaged else history.mismatch(device),
        history.is_dormant(device),
        history.has_learned(device),
        wording.unstamped_note(missing.id, stamp) if missing else "",
    )
