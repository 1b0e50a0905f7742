import os
import time

from rbfhil.boards import build, building
from support.exerciser import PROJECT


def test_the_cache_is_bounded_and_keeps_what_is_in_use(tmp_path, monkeypatch):
    def aged(path, days):
        os.utime(path, (time.time() - days * 86400,) * 2)

    monkeypatch.setenv("RBFHIL_CACHE", str(tmp_path))
    cache = tmp_path / "builds"
    (cache / "tmpkilled").mkdir(parents=True)
    (cache / "tmpbuilding").mkdir()
    for days in 0, 1, 2, 3:
        for suffix in "elf", "lock":
            with (cache / f"{days}.{suffix}").open("wb") as file:
                file.truncate(20_000_000 if suffix == "elf" else 0)
            aged(cache / f"{days}.{suffix}", days)
    aged(cache / "tmpkilled", 1)
    firmware = build("native", project=PROJECT)
    others = {path.name for path in cache.iterdir() if path.stem != firmware.stem}
    assert others == {"0.elf", "0.lock", "1.elf", "tmpbuilding"}

    aged(firmware, 9)
    assert build("native", project=PROJECT) == firmware
    monkeypatch.setattr(building, "_CACHE_BYTES", 0)
    building._trim(cache)
    assert {path.name for path in cache.glob("*.elf")} == {"0.elf", firmware.name}
