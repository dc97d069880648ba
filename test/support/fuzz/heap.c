/* Compiled without sanitizers, since it reads and writes the guards between allocations. The linker
 * sends the program's calls of malloc, calloc, realloc and free here. */
#include "support/fuzz/heap.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
void __real_free(void *block), __wrap_free(void *block);
/* From clang's sanitizer/allocator_interface.h, which gcc 12 lacks when it lints this. */
size_t __sanitizer_get_current_allocated_bytes(void);

enum { HEAPS_MAX = 16, ARENA_SIZE = 4 << 20, WRITTEN_MAX = 512, FREED_MAX = 512 };
/* No guard is narrower than AddressSanitizer's own, which grow with the block. */
enum { ALIGNMENT = 16, GUARD_MIN = 128, GUARD_FRACTION = 16 };
enum { UNSET_BYTE = 0xbe };

/* Copies are volatile so that they do not become memcpy, which would report the guards. */
typedef uint8_t line __attribute__((vector_size(64)));

struct saved_heap {
    uint8_t *mapping;
    size_t block_count; /* that were not freed while it was made */
    size_t mapping_size, used, allocated_outside, written_count, freed_count;
    uint8_t *written[WRITTEN_MAX]; /* by any run so far; `originals` has the same order */
    void *freed[FREED_MAX];        /* by the last run */
};

static saved_heap heaps[HEAPS_MAX], *being_made;
static size_t heap_count, page_size;
static uint8_t *arenas, *originals;
static struct sigaction report_fault;

/* The defaults, 256 MiB and 30 frames, slow every run. This quarantine holds all that one frees. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "quarantine_size_mb=32:malloc_context_size=4";
}

static uint8_t *arena_of(const saved_heap *heap) {
    return arenas + (heap - heaps) * ARENA_SIZE;
}

static uint8_t *original_of(const saved_heap *heap, size_t index) {
    return originals + ((size_t)(heap - heaps) * WRITTEN_MAX + index) * page_size;
}

static bool is_within(const void *address, const void *start, size_t size) {
    return (uintptr_t)address - (uintptr_t)start < size;
}

static saved_heap *owner_of(const void *address) {
    bool owned = is_within(address, arenas, heap_count * ARENA_SIZE);
    return owned ? &heaps[((const uint8_t *)address - arenas) / ARENA_SIZE] : NULL;
}

/* It is kept in the guard before the block. */
static size_t *size_of(void *block) {
    return (size_t *)block - 1;
}

static void copy_page(volatile void *to, const void *from) {
    for (size_t i = 0; i < page_size / sizeof(line); i++) {
        ((volatile line *)to)[i] = ((const line *)from)[i];
    }
}

static void protect(void *start, size_t size, int access) {
    int result = mprotect(start, size, access);
    assert(result == 0);
}

/* Keeps a copy of a state's page before the first write to it. Other faults are real. */
static void on_fault(int signal, siginfo_t *info, void *context) {
    saved_heap *heap = owner_of(info->si_addr);
    for (size_t i = 0; i < heap_count; i++) {
        if (is_within(info->si_addr, heaps[i].mapping, heaps[i].mapping_size)) {
            heap = &heaps[i];
        }
    }
    uint8_t *page = (uint8_t *)((uintptr_t)info->si_addr & -page_size);
    if (!heap) {
        report_fault.sa_sigaction(signal, info, context);
        return;
    }
    assert(heap->written_count < WRITTEN_MAX);
    copy_page(original_of(heap, heap->written_count), page);
    heap->written[heap->written_count++] = page;
    protect(page, page_size, PROT_READ | PROT_WRITE);
}

static uint8_t *reserve(size_t size) {
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert(mapped != MAP_FAILED);
    return mapped;
}

/* libFuzzer installs its own handler later, and passes each fault on to the one that it found. */
static void set_up(void) {
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    arenas = reserve(HEAPS_MAX * ARENA_SIZE);
    originals = reserve(HEAPS_MAX * WRITTEN_MAX * page_size);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &report_fault);
    assert(report_fault.sa_flags & SA_SIGINFO);
}

saved_heap *heap_begin(void) {
    assert(!being_made && heap_count < HEAPS_MAX);
    if (heap_count == 0) {
        set_up();
    }
    being_made = &heaps[heap_count++];
    being_made->allocated_outside = __sanitizer_get_current_allocated_bytes();
    __asan_poison_memory_region(arena_of(being_made), ARENA_SIZE);
    return being_made;
}

void heap_save(saved_heap *heap, void *mapping, size_t size) {
    assert(heap == being_made);
    /* An allocator that is not wrapped, such as aligned_alloc, would leave state unsaved. */
    assert(heap->allocated_outside == __sanitizer_get_current_allocated_bytes());
    being_made = NULL;
    heap->mapping = mapping;
    heap->mapping_size = size;
    protect(arena_of(heap), ARENA_SIZE, PROT_READ);
    protect(mapping, size, PROT_READ);
}

void heap_restore(saved_heap *heap) {
    for (size_t i = 0; i < heap->written_count; i++) {
        copy_page(heap->written[i], original_of(heap, i));
    }
    while (heap->freed_count > 0) {
        void *block = heap->freed[--heap->freed_count];
        __asan_unpoison_memory_region(block, *size_of(block));
    }
}

size_t heap_blocks_held(const saved_heap *heap) {
    return heap->block_count - heap->freed_count;
}

void *__wrap_malloc(size_t size) {
    if (!being_made) {
        return __real_malloc(size);
    }
    size = MAX(size, 1);
    size_t guard = roundup(GUARD_MIN + size / GUARD_FRACTION, ALIGNMENT);
    uint8_t *block = arena_of(being_made) + being_made->used + guard;
    being_made->used += guard + roundup(size, ALIGNMENT) + guard;
    assert(being_made->used <= ARENA_SIZE);
    being_made->block_count++;
    *size_of(block) = size;
    __asan_unpoison_memory_region(block, size);
    assert(__asan_address_is_poisoned(block - 1) && __asan_address_is_poisoned(block + size));
    return memset(block, UNSET_BYTE, size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return being_made ? memset(__wrap_malloc(count * size), 0, count * size)
                      : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    if (!owner_of(block)) {
        return block ? __real_realloc(block, size) : __wrap_malloc(size);
    }
    void *moved = memcpy(__wrap_malloc(size), block, MIN(size, *size_of(block)));
    __wrap_free(block);
    return moved;
}

void __wrap_free(void *block) {
    if (!block) {
        return; /* the sanitizer would walk the stack first */
    }
    saved_heap *heap = owner_of(block);
    if (!heap) {
        __real_free(block);
        return;
    }
    bool starts_a_block = __asan_address_is_poisoned((uint8_t *)block - 1);
    bool freed_twice = __asan_address_is_poisoned(block);
    assert(starts_a_block);
    assert(!freed_twice);
    __asan_poison_memory_region(block, *size_of(block));
    if (heap == being_made) {
        heap->block_count--;
    } else {
        assert(heap->freed_count < FREED_MAX);
        heap->freed[heap->freed_count++] = block;
    }
}
