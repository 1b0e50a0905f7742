from benchmarks._harness import run_parts
from benchmarks.link import flash, in_memory, line, room

PARTS = {
    "speed": line.speed,
    "faults": line.faults,
    "room": room.capacities,
    "flash": flash.sizes,
    "cuts": in_memory.power_cuts,
    "fuzz": in_memory.fuzz,
}

if __name__ == "__main__":
    run_parts(PARTS)
