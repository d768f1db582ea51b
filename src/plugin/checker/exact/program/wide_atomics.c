/* These need libatomic, so they are in a file that only a program which has them will link. */
#include "plugin/checker/exact/program/atomics.h"

__extension__ typedef unsigned __int128 wide;

DM_ATOMICS(128, wide)
