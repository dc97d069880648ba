/* Huge pages for the bots' heap. A thousand clients are visited in turn and none stays in the TLB.
 * jemalloc's own option is read before main, so it would cost the server memory as well. */
#include <jemalloc/jemalloc.h>
#include <sys/mman.h>

#include "cli/bots.h"

#pragma weak mallctl /* builds with a sanitizer have another allocator */

static extent_hooks_t *plain, advising;

static void *allocate(extent_hooks_t *hooks, void *at, size_t size, size_t alignment, bool *zero,
                      bool *commit, unsigned arena) {
    (void)hooks;
    void *extent = plain->alloc(plain, at, size, alignment, zero, commit, arena);
    if (extent) {
        madvise(extent, size, MADV_HUGEPAGE);
    }
    return extent;
}

void bots_prefer_huge_pages(void) {
    const char *name = "arena.0.extent_hooks";
    if (mallctl && mallctl(name, &plain, &(size_t){sizeof(extent_hooks_t *)}, NULL, 0) == 0) {
        advising = *plain;
        advising.alloc = allocate;
        mallctl(name, NULL, NULL, &(extent_hooks_t *){&advising}, sizeof(extent_hooks_t *));
    }
}
