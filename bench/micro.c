/* Each step on a packet's path by itself, with warm caches. */
#include <pthread.h>

#include "base/spsc.h"
#include "link/packet.h"
#include "scene.h"
#include "sim/hitbox.h"

enum { TICKS = 120 * SCENE_HZ, REPEATS = 500000, BODY_SIZE = 56, CASTS = 20 };
enum { QUEUED = 10 * REPEATS }; /* datagrams, from one thread to another */

static void time_room(const schema *arena) {
    scene *s = scene_open(arena, &(room_hooks){0});
    while (s->ticks < TICKS) {
        scene_tick(s);
    }
    double turns = TICKS * SCENE_PLAYERS;
    bench_result("server: decode an input", (double)s->receive_ns / turns, "ns");
    bench_result("server: step, log and hash, for each player", (double)s->step_ns / turns, "ns");
    bench_result("server: encode a snapshot", (double)s->encode_ns / turns, "ns");
    bench_result("client: decode a snapshot", (double)s->decode_ns / turns, "ns");
    bench_result("client: bot, predict and encode an input", (double)s->predict_ns / turns, "ns");
    scene_close(s);
}

typedef struct rewinding {
    const match *match;
    uint64_t casts, ns;
} rewinding;

static void cast_again(void *context, const shot_query *shot, const shot_view *view) {
    rewinding *r = context;
    uint64_t start_ns = clock_now();
    for (int i = 0; view->kind == VIEW_REWOUND && i < CASTS; i++, r->casts++) {
        shot_query again = shot_ray(r->match->level, &shot->ray, &(shot_result){0});
        again.owner = shot->owner;
        shot_meet_seen(&again, r->match->world, view);
    }
    r->ns += clock_now() - start_ns;
}

static void time_rewind(const schema *arena) {
    rewinding r = {0};
    scene *s = scene_open(arena, &(room_hooks){.context = &r, .shot = cast_again});
    r.match = room_match(s->hosted.room);
    while (s->ticks < TICKS / 4) {
        scene_tick(s);
    }
    if (r.casts == 0) {
        errx(1, "no shot was rewound");
    }
    bench_result("rewind 15 targets and cast a ray", (double)r.ns / (double)r.casts, "ns");
    scene_close(s);
}

static void time_cipher(bool aes, const char *name) {
    cipher with;
    cipher_init(&with, 1, (uint8_t[KEY_SIZE]){1}, aes);
    if (aes && !with.has_aes) {
        return;
    }
    uint8_t plain[PACKET_BODY_MAX] = {0}, sealed[DATAGRAM_IN_MAX];
    size_t size = 0;
    uint64_t seal_ns = 0, open_ns = 0, lap_ns = clock_now();
    for (uint64_t i = 0; i < REPEATS; i++) {
        size = packet_seal(&with, PACKET_PAYLOAD, aes, i, (bytes){plain, BODY_SIZE}, sealed);
    }
    scene_lap(&seal_ns, &lap_ns);
    for (uint64_t i = 0; i < REPEATS; i++) {
        packet header;
        if (!packet_peek((bytes){sealed, size}, &header) ||
            !packet_open(&with, &header, plain, &(bytes){0})) {
            errx(1, "a sealed packet did not open");
        }
    }
    scene_lap(&open_ns, &lap_ns);
    char what[80];
    snprintf(what, sizeof what, "seal %d bytes with %s", BODY_SIZE, name);
    bench_result(what, (double)seal_ns / REPEATS, "ns");
    snprintf(what, sizeof what, "open %d bytes with %s", BODY_SIZE, name);
    bench_result(what, (double)open_ns / REPEATS, "ns");
}

static void *consume(void *queue) {
    for (uint64_t next = 0; next < QUEUED;) {
        const uint64_t *datagram = spsc_peek(queue, NULL);
        if (datagram && *datagram != next++) {
            errx(1, "the queue lost a datagram");
        } else if (datagram) {
            spsc_pop(queue);
        }
    }
    return NULL;
}

static void time_queue(void) {
    uint64_t datagram[BODY_SIZE / sizeof(uint64_t)] = {0}, start_ns = clock_now();
    spsc *queue = spsc_create(4096, sizeof datagram);
    pthread_t consumer;
    if (!queue || pthread_create(&consumer, NULL, consume, queue) != 0) {
        errx(1, "cannot start the consumer");
    }
    while (datagram[0] < QUEUED) {
        if (spsc_push(queue, datagram, sizeof datagram)) {
            datagram[0]++;
        }
    }
    pthread_join(consumer, NULL);
    bench_result("pass a datagram to another thread, in a stream",
                 (double)(clock_now() - start_ns) / QUEUED, "ns");
    free(queue);
}

int main(void) {
    bench_must(sodium_init(), "sodium_init");
    schema *arena = scene_schema();
    time_room(arena);
    time_rewind(arena);
    time_cipher(false, "ChaCha20-Poly1305");
    time_cipher(true, "AES-256-GCM");
    time_queue();
    schema_destroy(arena);
    return 0;
}
