/* The log of a live room, in memory that outlasts the process: two segments, written in turn.
 * An entry is published before it is applied, so a crash at any instruction leaves a keyframe
 * and whole entries. The recorder reads finished segments from here, on its own thread. */
#pragma once

#include "sim/match.h"

enum { JOURNAL_VERSION = 1, SEGMENT_SECONDS = 5 };

/* These take a room's whole memory, which may be untrusted, and may run on any thread while the
 * room runs. Serials count from 1 and carry on across recoveries. */

/* The serial of the segment being written, or 0 if this is not a room's memory. */
uint64_t journal_serial(bytes memory);
/* No segment in this memory is larger. */
size_t journal_segment_max(bytes memory);
/* Copies a segment, as far as it has been written. Returns its size, or 0 if it has been
 * overwritten, which starts when the segment after it is complete. */
size_t journal_copy(bytes memory, uint64_t serial, uint8_t *out);
