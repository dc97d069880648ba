#include "runtime/porter.h"

#include <sys/eventfd.h>

#include "runtime/clock.h"

#define RECEIVE_BUDGET_NS CLOCK_MS    /* between looks at the queues and the jobs */
#define SLEEP_MAX_NS (250 * CLOCK_MS) /* it must show life */

struct porter_job {
    porter_job *next;
    void (*run)(lobby *lobby, void *context);
    void *context;
    sem_t done;
};

static lobby_time read_time(void) {
    return (lobby_time){clock_now(), clock_read(CLOCK_REALTIME) / CLOCK_MS};
}

static void receive(void *self, const datagram *received) {
    lobby_receive(((porter *)self)->lobby, received);
}

static void deliver(node *self, message letter) {
    lobby_deliver(((porter *)self)->lobby, letter);
}

static void on_first_message(void *self, stream *from, uint32_t connection, bytes payload) {
    (void)connection;
    lobby_stream(((porter *)self)->lobby, (uintptr_t)from, payload);
}

static bool allocate_room(void *self, const match_identity *identity, room_block *block,
                          char error[TR_ERROR_SIZE]) {
    /* One turn may build many rooms, and that is no hang. */
    guard_post *post = ((porter *)self)->node.post;
    if (post->beat_ns && !post->recovering) {
        post->beat_ns = clock_now();
    }
    return live_allocate(((porter *)self)->live, identity, block, error);
}

static void room_opened(void *self, const room_block *block, room *opened) {
    live_opened(((porter *)self)->live, block, opened);
}

static void release_room(void *self, const room_block *block, room *stopped) {
    live_release(((porter *)self)->live, block, stopped);
}

static void on_rung(ring_op *op, int result, uint32_t flags) {
    (void)result, (void)flags;
    RING_OWNER(op, porter, rung)->listening = false;
}

static void listen_for_bell(porter *self) {
    struct io_uring_sqe *entry = self->listening ? NULL : ring_entry(&self->node.ring, &self->rung);
    if (entry) {
        io_uring_prep_read(entry, self->node.group->lobby_bell, &self->rings, sizeof self->rings,
                           0);
        self->listening = true;
    }
}

static void publish(porter *self) {
    lobby_stats stats = lobby_get_stats(self->lobby);
    node_publish(self->published.words, &stats, sizeof stats);
}

static void run_jobs(porter *self) {
    for (porter_job *job = atomic_exchange(&self->jobs, NULL), *next; job; job = next) {
        next = job->next;
        job->run(self->lobby, job->context);
        publish(self);
        sem_post(&job->done);
    }
}

void porter_update(porter *self) {
    lobby_update(self->lobby, read_time());
}

/* Whatever a ring of the bell is about is looked at after the ring has been heard. */
static void turn(node *base) {
    porter *self = (porter *)base;
    porter_update(self);
    ring_drain(&base->ring, clock_now() + RECEIVE_BUDGET_NS);
    if (!self->listening) {
        porter_update(self);
    }
    node_read_inputs(base);
    run_jobs(self);
    listen_for_bell(self);
    publish(self);
    node_finish_turn(base);
    if (self->listening && !base->stopping) {
        uint64_t due_ns = lobby_due_ns(self->lobby), latest_ns = base->ring.now_ns + SLEEP_MAX_NS;
        ring_wait(&base->ring, due_ns < latest_ns ? due_ns : latest_ns);
    }
}

static bool open_porter(node *base, char error[TR_ERROR_SIZE]) {
    porter *self = (porter *)base;
    self->lobby = lobby_create(&self->config, read_time(), error);
    if (!self->lobby) {
        return false;
    }
    self->recovery = recovery_run(self->live, self->lobby, base->post, self->recovery_threads);
    publish(self);
    return true;
}

bool porter_init(porter *self, node_group *group, guard_post *post, const lobby_config *config,
                 live *state) {
    static const node_role role = {open_porter, turn, receive, deliver};
    bool made = node_init(&self->node, group, 0, &role, post);
    self->node.streams.message = on_first_message;
    self->rung.done = on_rung;
    self->live = state;
    self->config = *config;
    self->config.host =
        (lobby_host){node_make_host(&self->node), allocate_room, room_opened, release_room};
    return made;
}

void porter_destroy(porter *self) {
    if (self->lobby) {
        lobby_destroy(self->lobby);
    }
    stream_free_all(&self->node.streams);
    node_destroy(&self->node);
}

void porter_call(porter *self, void (*run)(lobby *lobby, void *context), void *context) {
    porter_job job = {self->jobs, run, context};
    sem_init(&job.done, false, 0);
    while (!atomic_compare_exchange_weak(&self->jobs, &job.next, &job)) {
    }
    eventfd_write(self->node.group->lobby_bell, 1);
    node_await(&job.done);
    sem_destroy(&job.done);
}

typedef struct newcomer {
    porter *porter;
    int socket;
    bytes extra;
} newcomer;

static void accept_stream(lobby *lobby, void *context) {
    const newcomer *new = context;
    uint32_t limit = 2 * (lobby_get_stats(lobby).max_players + RUNTIME_STREAMS_WAITING_MAX);
    stream_accept(&new->porter->node.streams, new->socket, new->extra, limit);
}

void porter_adopt_stream(porter *self, int socket, bytes extra) {
    porter_call(self, accept_stream, &(newcomer){self, socket, extra});
}

lobby_stats porter_get_stats(const porter *self) {
    lobby_stats stats;
    node_read(self->published.words, &stats, sizeof stats);
    return stats;
}
