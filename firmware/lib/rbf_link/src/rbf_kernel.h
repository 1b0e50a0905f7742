/* The kernel's calls that are not public. A build names only the kernel's `include` folder, so this
 * reaches its `src` from there. The path also holds where all sources share one `src`. */
#include "../src/rbf_any.h"
