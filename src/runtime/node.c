#include "runtime/node.h"

#include <sys/eventfd.h>

#include "base/text.h"
#include "runtime/clock.h"

enum {
    /* Sizes are in whole datagrams; an input takes a tenth of one. */
    FROM_LOBBY = 750, /* every stock client's inputs */
    TO_LOBBY = 90,
    BETWEEN_WORKERS = 45, /* only until a client has been told a better hint */
    READS_PER_TURN = 8192,
};

void node_publish(_Atomic uint64_t *words, const void *from, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)from + at, 8);
        atomic_store_explicit(words++, word, memory_order_relaxed);
    }
}

void node_read(const _Atomic uint64_t *words, void *into, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = atomic_load_explicit(words++, memory_order_relaxed);
        memcpy((uint8_t *)into + at, &word, 8);
    }
}

/* ---- Queues: a record is a message, or a datagram with its bytes after it ------------------ */

static spsc *queue_to(node *self, uint32_t target) {
    self->wrote_to_lobby |= target == NODE_LOBBY;
    return self->group->members[target == NODE_LOBBY ? 0 : target + 1]->inputs[self->member];
}

static bool forward(void *context, uint32_t target, const datagram *sealed) {
    spsc *queue = queue_to(context, target);
    datagram *copy = spsc_reserve(queue, sizeof *copy + sealed->data.size);
    if (copy) {
        *copy = *sealed;
        copy->data.data = memcpy(copy + 1, sealed->data.data, sealed->data.size);
        spsc_commit(queue);
    }
    return copy != NULL;
}

static bool post(void *context, uint32_t target, message letter) {
    return spsc_push(queue_to(context, target), &letter, sizeof letter);
}

bool node_read_inputs(node *self) {
    bool any = false;
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        spsc *queue = self->inputs[sender];
        size_t size;
        void *record;
        for (int i = 0; i < READS_PER_TURN && (record = spsc_peek(queue, &size)); i++) {
            if (size == sizeof(message)) {
                self->role->deliver(self, *(const message *)record);
            } else {
                self->role->receive(self, record);
            }
            spsc_pop(queue);
            any = true;
        }
    }
    return any;
}

/* ---- The host ------------------------------------------------------------------------------ */

static uint8_t *buffer(void *context) {
    return datagrams_buffer(((node *)context)->datagrams);
}

static void send_datagram(void *context, const address_pair *to, size_t size) {
    datagrams_send(((node *)context)->datagrams, to, size);
}

static void send_message(void *context, uint64_t to, bytes payload) {
    (void)context;
    stream_send((stream *)(uintptr_t)to, payload);
}

static void close_stream(void *context, uint64_t closing) {
    (void)context;
    stream_close((stream *)(uintptr_t)closing);
}

node_host node_make_host(node *self) {
    return (node_host){self, buffer,       send_datagram, forward,
                       post, send_message, close_stream,  self->group->log};
}

void node_finish_turn(node *self) {
    datagrams_listen(self->datagrams);
    stream_sweep(&self->streams, self->ring.now_ns);
    ring_flush(&self->ring);
    if (self->wrote_to_lobby) {
        self->wrote_to_lobby = false;
        eventfd_write(self->group->lobby_bell, 1);
    }
    node_publish(self->published.words, &self->io, sizeof self->io);
    atomic_store_explicit(&self->post->beat_ns, self->ring.now_ns, memory_order_relaxed);
}

runtime_io node_get_io(const node *self) {
    runtime_io io;
    node_read(self->published.words, &io, sizeof io);
    io.kernel_drops = sockets_drops(self->group->sockets, self->member);
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        io.queued_bytes += spsc_backlog(self->inputs[sender]);
    }
    return io;
}

/* ---- The thread ---------------------------------------------------------------------------- */

bool node_init(node *self, node_group *group, uint32_t member, const node_role *role,
               guard_post *post) {
    self->group = group;
    self->role = role;
    self->member = member;
    self->post = post;
    self->streams = (stream_set){&self->ring, &self->io, .context = self};
    sem_init(&self->opened, false, 0);
    sem_init(&self->released, false, 0);
    group->members[member] = self;
    bool made = true;
    for (uint32_t sender = 0; sender < group->size; sender++) {
        size_t count = member == 0 ? TO_LOBBY : sender == 0 ? FROM_LOBBY : BETWEEN_WORKERS;
        self->inputs[sender] = spsc_create(count, sizeof(datagram) + DATAGRAM_IN_MAX);
        made = made && self->inputs[sender];
        /* Those in daily use are touched now, and not a page at a time during ticks. */
        if (made && (member == 0 || sender == 0)) {
            memset(self->inputs[sender]->data, 0, self->inputs[sender]->capacity);
        }
    }
    return made;
}

static bool open_ring(node *self, char error[TR_ERROR_SIZE]) {
    datagrams_config config = {
        &self->ring,           self->group->sockets,           self->member,
        .counters = &self->io, .receive = self->role->receive, .context = self};
    return ring_open(&self->ring, 0, error) && (self->datagrams = datagrams_create(&config, error));
}

void node_await(sem_t *signal) {
    while (sem_wait(signal) != 0) {
    }
}

static void *run(void *context) {
    node *self = context;
    guard_enter(self->post);
    if (open_ring(self, self->error) && self->role->open(self, self->error)) {
        self->error = NULL;
    }
    sem_post(&self->opened);
    node_await(&self->released);
    while (!atomic_load_explicit(&self->stopping, memory_order_relaxed)) {
        self->role->turn(self);
    }
    self->post->beat_ns = 0;
    ring_close(&self->ring);
    guard_enter(NULL);
    return NULL;
}

bool node_open(node *self, const char *name, int cpu, char error[TR_ERROR_SIZE]) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (cpu >= 0) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    }
    char why[TR_ERROR_SIZE];
    self->error = why;
    int cause = pthread_create(&self->thread, &attributes, run, self);
    pthread_attr_destroy(&attributes);
    self->has_thread = cause == 0;
    if (self->has_thread) {
        pthread_setname_np(self->thread, name);
        node_await(&self->opened);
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

void node_release(node *self) {
    sem_post(&self->released);
}

void node_join(node *self) {
    if (self->has_thread) {
        node_release(self);
        pthread_join(self->thread, NULL);
        self->has_thread = false;
    }
}

void node_destroy(node *self) {
    for (uint32_t sender = 0; sender < self->group->size; sender++) {
        free(self->inputs[sender]);
    }
    datagrams_destroy(self->datagrams);
    sem_destroy(&self->opened);
    sem_destroy(&self->released);
}
