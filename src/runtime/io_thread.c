#include "runtime/io_thread.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "runtime/clock.h"

enum {
    /* Queues' sizes are in whole datagrams; an input takes a tenth of one. */
    FROM_LOBBY = 750, /* every stock client's inputs */
    TO_LOBBY = 90,
    BETWEEN_WORKERS = 45, /* only until a client has been told a better hint */
    READS_PER_TURN = 8192,
};

/* ---- Queues -------------------------------------------------------------------------------- */

/* A record is its kind and then a message, or its kind, a datagram and that datagram's bytes. */
typedef struct queued {
    enum { QUEUED_MESSAGE, QUEUED_DATAGRAM } kind;
    _Alignas(8) uint8_t body[];
} queued;

static spsc *queue_to(const io_thread *self, uint32_t node) {
    uint32_t member = node == NODE_LOBBY ? LOBBY_MEMBER : node + 1;
    assert(member < self->group->size && member != self->member);
    return self->group->members[member]->queues[self->member];
}

static void wake(io_thread *self, uint32_t node) {
    if (node == NODE_LOBBY) {
        self->wakes_lobby = true;
    }
}

static bool forward(void *self, uint32_t node, const datagram *sealed) {
    wake(self, node);
    spsc *queue = queue_to(self, node);
    if (spsc_backlog(queue) > queue->capacity / 4 * 3) { /* the rest is kept for messages */
        return false;
    }
    queued *record = spsc_reserve(queue, sizeof *record + sizeof *sealed + sealed->data.size);
    if (record) {
        record->kind = QUEUED_DATAGRAM;
        datagram *copy = memcpy(record->body, sealed, sizeof *sealed);
        copy->data.data = memcpy(copy + 1, sealed->data.data, sealed->data.size);
        spsc_commit(queue);
    }
    return record != NULL;
}

static bool push_message(spsc *queue, bytes message) {
    queued *record = spsc_reserve(queue, sizeof *record + message.size);
    if (record) {
        record->kind = QUEUED_MESSAGE;
        memcpy(record->body, message.data, message.size);
        spsc_commit(queue);
    }
    return record != NULL;
}

static bool post(void *self, uint32_t node, bytes message) {
    wake(self, node);
    return push_message(queue_to(self, node), message);
}

static bool post_gauges(void *self, uint32_t node, bytes message) {
    spsc *queue = queue_to(self, node);
    if (spsc_backlog(queue) > queue->capacity / 4) { /* they must not crowd the rest out */
        wake(self, node);
    }
    return push_message(queue, message);
}

bool io_thread_read_queues(io_thread *self) {
    bool any = false;
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        spsc *queue = self->queues[sender];
        size_t size;
        const queued *record;
        for (int i = 0; i < READS_PER_TURN && (record = spsc_peek(queue, &size)); i++) {
            if (record->kind == QUEUED_MESSAGE) {
                self->role->deliver(self, (bytes){record->body, size - sizeof *record});
            } else {
                self->role->receive(self, (const datagram *)record->body, 1);
            }
            spsc_pop(queue);
            any = true;
        }
    }
    return any;
}

/* ---- Clients ------------------------------------------------------------------------------- */

static uint8_t *buffer(void *self) {
    datagram_path *path = ((io_thread *)self)->path;
    return path->buffer(path);
}

static void send_datagram(void *self, const address_pair *to, size_t size) {
    datagram_path *path = ((io_thread *)self)->path;
    path->send(path, to, size);
}

static stream *stream_named(uint64_t name) {
    return (stream *)(uintptr_t)name;
}

static void send_on_stream(void *self, uint64_t to, bytes payload) {
    (void)self;
    stream_send(stream_named(to), payload);
}

static void close_stream(void *self, uint64_t closing) {
    (void)self;
    stream_close(stream_named(closing));
}

static void adopt_stream(void *self, uint64_t adopted, uint32_t connection) {
    stream_adopt(&((io_thread *)self)->streams, stream_named(adopted), connection);
}

static bool pause_stream(void *self, uint64_t pausing) {
    (void)self;
    return stream_pause(stream_named(pausing));
}

static void return_stream(void *self, uint64_t paused) {
    (void)self;
    stream_return(stream_named(paused));
}

node_hooks io_thread_hooks(io_thread *self) {
    return (node_hooks){
        .context = self,
        .buffer = buffer,
        .send = send_datagram,
        .forward = forward,
        .post = post,
        .post_gauges = post_gauges,
        .stream_send = send_on_stream,
        .stream_close = close_stream,
        .stream_adopt = adopt_stream,
        .stream_pause = pause_stream,
        .stream_return = return_stream,
        .log = self->group->log,
    };
}

void io_thread_finish_turn(io_thread *self) {
    stream_sweep(&self->streams, self->ring.now_ns);
    self->path->flush(self->path);
    if (self->wakes_lobby) {
        self->wakes_lobby = false;
        eventfd_write(self->group->lobby_wakeup, 1);
    }
    published_write(self->published.words, &self->io, sizeof self->io);
    atomic_store_explicit(&self->heartbeat->beat_ns, self->ring.now_ns, memory_order_relaxed);
}

runtime_io io_thread_get_io(const io_thread *self) {
    runtime_io io;
    published_read(self->published.words, &io, sizeof io);
    io.kernel_drops = self->path->kernel_drops(self->path);
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        io.queued_bytes += spsc_backlog(self->queues[sender]);
    }
    return io;
}

/* ---- The thread ---------------------------------------------------------------------------- */

bool io_thread_init(io_thread *self, thread_group *group, uint32_t member, const thread_role *role,
                    heartbeat *heartbeat) {
    self->group = group;
    self->role = role;
    self->member = member;
    self->heartbeat = heartbeat;
    self->streams = (stream_set){.ring = &self->ring, .counters = &self->io, .context = self};
    sem_init(&self->opened, false, 0);
    sem_init(&self->released, false, 0);
    group->members[member] = self;
    bool made = true;
    for (uint32_t sender = 0; sender < group->size; sender++) {
        size_t count = member == LOBBY_MEMBER   ? TO_LOBBY
                       : sender == LOBBY_MEMBER ? FROM_LOBBY
                                                : BETWEEN_WORKERS;
        self->queues[sender] = spsc_create(count, sizeof(datagram) + DATAGRAM_IN_MAX);
        made = made && self->queues[sender];
        /* Those in daily use are touched now, and not a page at a time during ticks. */
        if (made && (member == LOBBY_MEMBER || sender == LOBBY_MEMBER)) {
            memset(self->queues[sender]->data, 0, self->queues[sender]->capacity);
        }
    }
    return made;
}

static bool open_on_thread(io_thread *self, char error[TR_ERROR_SIZE]) {
    const thread_group *group = self->group;
    return ring_open(&self->ring, 0, error) &&
           (self->path = group->open_path(group->context, self, error)) &&
           self->role->open(self, error);
}

static void *run(void *context) {
    io_thread *self = context;
    watchdog_enter(self->heartbeat);
    if (open_on_thread(self, self->error)) {
        self->error = NULL;
    }
    sem_post(&self->opened);
    await_semaphore(&self->released);
    while (!atomic_load_explicit(&self->stopping, memory_order_relaxed)) {
        self->role->turn(self);
    }
    self->heartbeat->beat_ns = 0;
    ring_close(&self->ring);
    watchdog_enter(NULL);
    return NULL;
}

bool io_thread_open(io_thread *self, const char *name, const cpu_set_t *cpus,
                    char error[TR_ERROR_SIZE]) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (cpus) {
        pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus);
    }
    char why[TR_ERROR_SIZE];
    self->error = why;
    int cause = pthread_create(&self->thread, &attributes, run, self);
    pthread_attr_destroy(&attributes);
    self->has_thread = cause == 0;
    if (self->has_thread) {
        pthread_setname_np(self->thread, name);
        await_semaphore(&self->opened);
    } else {
        fail(why,
             "cannot start its thread: %s\n  Check --cpus, --workers and the limit on "
             "processes",
             strerror(cause));
    }
    bool opened = !self->error;
    self->error = NULL;
    return opened || fail(error, "%s: %s", name, why);
}

void io_thread_release(io_thread *self) {
    sem_post(&self->released);
}

void io_thread_join(io_thread *self) {
    if (self->has_thread) {
        io_thread_release(self);
        pthread_join(self->thread, NULL);
        self->has_thread = false;
    }
}

void io_thread_destroy(io_thread *self) {
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        free(self->queues[sender]);
    }
    if (self->path) {
        self->path->destroy(self->path);
    }
    sem_destroy(&self->opened);
    sem_destroy(&self->released);
}
