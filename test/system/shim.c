/* Preloaded into the server, to play a machine that is set up otherwise and to watch its workers.
 *   SHIM_RING_ERRNO   the third ring cannot be set up
 *   SHIM_BUFFER_MAX   stands in for net.core.rmem_max and wmem_max
 *   SHIM_CALLS        a file that gets a line for each allocation or lock on a worker's thread */
#include <dlfcn.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define REAL(name) ((typeof(&(name)))dlsym(RTLD_NEXT, #name))

static _Thread_local int calls __attribute__((tls_model("initial-exec"))) = -1;

static int setting(const char *name) {
    const char *value = getenv(name);
    return value ? atoi(value) : 0;
}

int io_uring_queue_init_params(unsigned entries, struct io_uring *ring, struct io_uring_params *p) {
    static _Atomic int rings;
    if (++rings == 3 && setting("SHIM_RING_ERRNO")) {
        return -setting("SHIM_RING_ERRNO");
    }
    return REAL(io_uring_queue_init_params)(entries, ring, p);
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
    int most = setting("SHIM_BUFFER_MAX");
    bool capped = most && level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF) &&
                  *(const int *)value > most;
    return REAL(setsockopt)(fd, level, name, capped ? &most : value, size);
}

/* Only workers have a timer. */
int timerfd_create(int clock, int flags) {
    const char *path = getenv("SHIM_CALLS");
    calls = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    return REAL(timerfd_create)(clock, flags);
}

#define WATCH(type, name, parameters, ...)                                                         \
    type name parameters {                                                                         \
        static _Atomic(typeof(&(name))) real;                                                      \
        if (!real) {                                                                               \
            real = REAL(name);                                                                     \
        }                                                                                          \
        if (calls >= 0) {                                                                          \
            (void)!write(calls, #name "\n", sizeof #name);                                         \
        }                                                                                          \
        return real(__VA_ARGS__);                                                                  \
    }

/* clang-format off */
WATCH(void *, malloc, (size_t size), size)
WATCH(void *, calloc, (size_t count, size_t size), count, size)
WATCH(void *, realloc, (void *old, size_t size), old, size)
WATCH(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
WATCH(int, posix_memalign, (void **made, size_t alignment, size_t size), made, alignment, size)
WATCH(int, pthread_mutex_lock, (pthread_mutex_t *mutex), mutex)
