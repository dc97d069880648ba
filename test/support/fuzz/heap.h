/* Lets a fuzz target start each run from a state that it made once, by putting back only the pages
 * that runs write to. AddressSanitizer sees an overflow or a use after free in the state, but no
 * leak. */
#pragma once

#include <stddef.h>

typedef struct saved_heap saved_heap;

/* Whatever is allocated from here to heap_save belongs to the state. */
saved_heap *heap_begin(void);
/* So does `mapping`, which starts on a page and may be NULL. */
void heap_save(saved_heap *heap, void *mapping, size_t size);
/* Undoes every write and free. What a run has allocated is its own to free. */
void heap_restore(saved_heap *heap);
/* How many of the state's allocations this run has not freed. */
size_t heap_blocks_held(const saved_heap *heap);
