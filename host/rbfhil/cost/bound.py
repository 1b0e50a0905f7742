"""The most cycles that a function can take, whatever its samples are.

The function is executed with its samples unknown (abstract execution). Loops still count, since
they follow the model's shape. A branch on anything unknown goes both ways, and where two ways meet
again the dearer one's cycles go on. No input can cost more, though perhaps none costs this much.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from capstone import arm_const as arm
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rbfhil.cost.program import RAM_START, Executable, TimedInstruction
from rbfhil.cost.semantics import Effect, State, Value, effect_of, holds
from rbfhil.cost.timing import LR, PC, SP
from rbfhil.cost.trace import RETURN_ADDRESS, STACK_TOP
from rbfhil.errors import DeviceError

# The compiler's own routines loop over the bits of an operand: a subnormal's leading zeros, a
# quotient's digits, or its bytes. Each round uses up at least one.
_LIBRARY_ROUNDS = {"__aeabi_fmul": 23, "__aeabi_fdiv": 27, "__aeabi_uidiv": 4}
_ROUNDS_OF_ANY_ROUTINE = 64
# No loop over a model's parts is longer: 64 inputs times 1,024 centers, in the temporal kernel.
_MOST_ROUNDS = 1 << 17
# The states that one place keeps apart. More rule out more impossible paths, and take longer.
_MOST_STATES, _MOST_STATES_IN_ROUTINE = 256, 24


@dataclass(frozen=True)
class _Block:
    """Instructions that run one after another."""

    body: list[tuple[TimedInstruction, Effect]]
    successors: list[int]
    """Where it may go within its function."""


@dataclass(frozen=True)
class _Loop:
    head: int
    body: "_Order"
    members: frozenset[int]


_Order = list[int | _Loop]
_Waiting = dict[int, list[State]]


class Bounder:
    """Bounds the functions of one program, and remembers what it has read of them."""

    def __init__(self, program: Executable) -> None:
        self.program = program
        self._functions: dict[int, tuple[dict[int, _Block], _Order]] = {}
        self._routines: dict[int, int] = {}
        self._flash = {
            start + offset: int.from_bytes(data[offset : offset + 4], "little")
            for start, data in program.contents.items()
            if start < RAM_START
            for offset in range(-start % 4, len(data), 4)
        }

    def worst_cycles(self, function: str, *arguments: int, known: Mapping[int, int]) -> int:
        """`known` has the words in RAM that are the same in every call, by their addresses."""
        return self._bound(self.program.symbols[function], arguments, self._flash | dict(known))

    def _bound(self, entry: int, arguments: tuple[int, ...], known: dict[int, int]) -> int:
        registers: list[Value] = [*arguments, *[None] * (16 - len(arguments))]
        registers[SP], registers[LR] = STACK_TOP, RETURN_ADDRESS | 1
        return max(state.cycles for state in self._run(entry, State(registers, known.get)))

    def _run(self, entry: int, state: State) -> list[State]:
        """Every state in which the function can return."""
        if entry not in self._functions:
            blocks = self._read_blocks(entry)
            edges = {start: block.successors for start, block in blocks.items()}
            self._functions[entry] = blocks, _weak_topological_order(edges)
        waiting = {entry: [state]}
        self._sweep(entry, self._functions[entry][1], waiting)
        return waiting.get(RETURN_ADDRESS, [])

    def _sweep(self, entry: int, order: _Order, waiting: _Waiting) -> None:
        most = _MOST_STATES_IN_ROUTINE if self._is_routine(entry) else _MOST_STATES
        for item in order:
            if isinstance(item, _Loop):
                self._repeat(entry, item, waiting)
                continue
            for state in waiting.pop(item, ()):
                for address, after in self._execute(self._functions[entry][0][item], state):
                    _add(waiting.setdefault(address, []), after, most)

    def _repeat(self, entry: int, loop: _Loop, waiting: _Waiting) -> None:
        names, in_library = self.program.functions[entry], self._is_routine(entry)
        rounds = min(_LIBRARY_ROUNDS.get(name, _ROUNDS_OF_ANY_ROUTINE) for name in names)
        # One more, for a way in that passes the head by.
        for _ in range(rounds + 1 if in_library else _MOST_ROUNDS):
            if loop.members.isdisjoint(waiting):
                return
            # A state that comes in past the head may reach it looking like one of the last round.
            only_at_head = loop.members & waiting.keys() == {loop.head}
            before = [state.copy() for state in waiting[loop.head]] if only_at_head else []
            self._sweep(entry, loop.body, waiting)
            if not in_library and _stands_still(before, waiting.get(loop.head, [])):
                break
        if not in_library:
            raise DeviceError(f"the loop at {loop.head:#x} in {names[0]} has no bound")
        waiting.pop(loop.head, None)

    def _is_routine(self, entry: int) -> bool:
        """Whether it is the compiler's own, as software floating point is."""
        return self.program.functions[entry][0].startswith("__")

    def _execute(self, block: _Block, state: State) -> Iterator[tuple[int, State]]:
        """Where the block can lead, each with its state."""
        for step, effect in block.body:
            instruction = step.instruction
            met = holds(instruction, state)
            if met is not False and instruction.jumps:
                leaving = state if met else state.copy()
                leaving.cycles += step.taken
                effect(leaving)
                yield from self._jump(block, step, leaving)
                if met:
                    return
            elif met:
                effect(state)
            elif met is None:
                executed = state.copy()
                effect(executed)
                state.absorb(executed)
            state.cycles += step.straight
        yield instruction.end, state

    def _jump(
        self, block: _Block, step: TimedInstruction, state: State
    ) -> Iterator[tuple[int, State]]:
        instruction = step.instruction
        target, state.registers[PC] = _direct_target(step) or state.registers[PC], None
        if instruction.name in ("tbb", "tbh"):
            base = instruction.decoded.operands[0].mem.index
            index = state.registers[base - arm.ARM_REG_R0]
            target = None if index is None else block.successors[index]
        if target is None:
            if not block.successors or instruction.name == "blx":
                raise DeviceError(f"the jump at {instruction.decoded.address:#x} has no bound")
            yield from ((address, state.copy()) for address in block.successors)
        elif target & ~1 in self.program.functions and self._leaves_function(block, step, target):
            is_call = instruction.name in ("bl", "blx")
            if is_call:
                state.registers[LR] = instruction.end | 1
            for after in self._call(target & ~1, state):
                yield instruction.end if is_call else RETURN_ADDRESS, after
        else:
            yield target & ~1 if target & ~1 in block.successors else RETURN_ADDRESS, state

    def _leaves_function(self, block: _Block, step: TimedInstruction, target: int) -> bool:
        return step.instruction.name in ("bl", "blx") or target & ~1 not in block.successors

    def _call(self, entry: int, state: State) -> list[State]:
        if not self._is_routine(entry):
            return self._run(entry, state)
        if entry not in self._routines:
            self._routines[entry] = self._bound(entry, (), self._flash)
        state.cycles += self._routines[entry]
        state.forget_scratch_registers()
        return [state]

    def _read_blocks(self, entry: int) -> dict[int, _Block]:
        steps: dict[int, TimedInstruction] = {}
        leads: dict[int, list[int]] = {}
        unread = [entry]
        while unread:
            if (address := unread.pop()) not in steps:
                steps[address] = self.program.step(address)
                leads[address] = self._successors(entry, steps[address])
                unread += leads[address]
        jumps = (address for address, step in steps.items() if step.instruction.jumps)
        starts = dict.fromkeys([entry, *(lead for address in jumps for lead in leads[address])])
        blocks = {}
        for start in starts:
            body = [steps[start]]
            while not (last := body[-1].instruction).jumps and last.end not in starts:
                body.append(steps[last.end])
            effects = [(step, effect_of(step.instruction)) for step in body]
            blocks[start] = _Block(effects, leads[last.decoded.address])
        return blocks

    def _successors(self, entry: int, step: TimedInstruction) -> list[int]:
        instruction, target = step.instruction, _direct_target(step)
        name, elsewhere = instruction.name, target in self.program.functions
        if not instruction.jumps or name == "blx" or (name == "bl" and elsewhere):
            return [instruction.end]
        onward = [instruction.end] if instruction.is_conditional else []
        if target is not None:
            return onward if elsewhere and target != entry else [target, *onward]
        if name in ("tbb", "tbh"):
            return self._branch_table(instruction.end, 1 if name == "tbb" else 2)
        if name in ("bx", "pop") or arm.ARM_REG_SP in instruction.address_registers:
            return onward
        # A switch through a table of addresses: any word that points into this function may be one.
        end = entry + max(self.program.sizes[name] for name in self.program.functions[entry])
        return sorted({word & ~1 for word in self._flash.values() if entry + 1 < word < end})

    def _branch_table(self, start: int, size: int) -> list[int]:
        """The table runs up to its nearest target. A last odd byte of zero is padding."""
        targets: list[int] = []
        while (address := start + size * len(targets)) < min(targets, default=address + 1):
            if not (offset := int.from_bytes(self.program.read(address, size), "little")):
                break
            targets.append(start + 2 * offset)
        return targets


def _direct_target(step: TimedInstruction) -> int | None:
    if step.instruction.name not in ("b", "bl", "cbz", "cbnz"):
        return None
    return int(step.instruction.decoded.operands[-1].imm)


def _stands_still(before: list[State], after: list[State]) -> bool:
    """Whether a round changed nothing that is known, so that no count is running out."""
    known = [[(state.registers, state.memory) for state in states] for states in (before, after)]
    return bool(before) and known[0] == known[1]


def _add(states: list[State], state: State, most: int) -> None:
    """Merge `state` with those that it does not contradict, or with all if they are too many."""
    apart = []
    for other in states:
        if len(states) < most and other.contradicts(state):
            apart.append(other)
        else:
            state.absorb(other)
    states[:] = [*apart, state]


def _weak_topological_order(edges: dict[int, list[int]]) -> _Order:
    """Each block after those that lead to it, with loops nested (Bourdoncle, 1993)."""
    nodes = list(edges)
    index = {node: position for position, node in enumerate(nodes)}
    pairs = [(index[node], index[to]) for node in nodes for to in edges[node] if to in index]
    if not pairs:
        return list(nodes)
    graph = coo_array(([1] * len(pairs), tuple(zip(*pairs, strict=True))), (len(nodes),) * 2)
    labels = connected_components(graph, connection="strong")[1].tolist()
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(labels, ()))
    entered = {0}
    for source, target in pairs:
        if labels[source] != labels[target]:
            sorter.add(labels[target], labels[source])
            entered.add(target)
    order: _Order = []
    for label in sorter.static_order():
        members = [node for node in nodes if labels[index[node]] == label]
        head = next((node for node in members if index[node] in entered), members[0])
        if len(members) == 1 and head not in edges[head]:
            order.append(head)
        else:
            inner = {node: [to for to in edges[node] if to != head] for node in [head, *members]}
            order.append(_Loop(head, _weak_topological_order(inner), frozenset(members)))
    return order
