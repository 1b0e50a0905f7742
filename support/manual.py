"""Following a page of the manual word for word."""

import re


def steps(text):
    """Each command with the lines shown under it."""
    for block in re.findall(r"^```console\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, shown


def shows(printed, shown):
    """Whether the page is true to the output, but for numbers, ids and what `...` leaves out."""

    def outline(lines):
        text = "".join(f"{line.rstrip()}\n" for line in lines if line.strip())
        return re.sub(r"\b[0-9a-f]{8,}\b|[-+]?\d+(\.\d+)?", "0", text)

    parts = re.split(r"(?m)^\.\.\.\n|\.\.\.", outline(shown))
    return re.fullmatch(".*".join(map(re.escape, parts)), outline(printed.splitlines()), re.DOTALL)
