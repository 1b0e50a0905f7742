"""The learning rules. Each is one class here, and one descriptor in the C kernel.

To add a rule:

1. Write a `Descriptor` in this package, and append it to `DESCRIPTORS`.
2. In `firmware/lib/rbf/src/`, write a file that defines `rbf_NAME_rule` and `rbf_NAME_rule_fixed`,
   as `rbf_rls.c` does. Without it the firmware does not link. A rule in fixed point that moves the
   weights also needs its step for a table, in `rbf_table_learning.c`.
3. Run `python -m rbfhil.exact.c_header > firmware/lib/rbf/include/rbf_constants.h`.

The commands, the link, the guard and the service then take it.
"""

from rbfhil.exact.rules.descent import Lms, Nlms, Offset
from rbfhil.exact.rules.descriptor import Descriptor
from rbfhil.exact.rules.rls import Rls

DESCRIPTORS: dict[str, Descriptor] = {rule.name: rule for rule in (Lms(), Nlms(), Offset(), Rls())}
"""A rule's place here is its number on the link and in C, so a new one goes last."""
