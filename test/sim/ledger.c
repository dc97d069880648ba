/* Things that must happen once: events, reliable messages, verdicts on shots, and nonces. */
#include <inttypes.h>

#include "room/state.h"
#include "sim/hitbox.h"
#include "simulator.h"

enum { ANY_EVENT = EVENTS_MAX };

/* Any entity that a client has spawned for itself, and knows by a handle beyond the capacity. */
static const tr_entity PROVISIONAL = UINT32_MAX;

static tr_entity source_of(const schema *tables, tr_entity source) {
    uint32_t capacity = tables->types[entity_type_index(source)].def.capacity;
    return source && entity_index(source) >= capacity ? PROVISIONAL : source;
}

static bool may_hear(const tr_world *world, const emission *emitted, tr_player listener) {
    tr_audience audience = world->schema->events[emitted->event].def.audience;
    tr_player owner = tr_owner(world, emitted->source);
    const tr_player_info *owning = tr_player_get(world, owner);
    const tr_player_info *listening = tr_player_get(world, listener);
    if (audience != TR_SERVER && emitted->to != TO_AUDIENCE) {
        return emitted->to == TO_PLAYER ? listener == emitted->addressee
                                        : listening->team && listening->team == emitted->addressee;
    }
    if (audience == TR_SERVER || audience == TR_ALL || !emitted->source) {
        return audience != TR_SERVER;
    }
    return owner == listener || emitted->predictor == listener ||
           (audience == TR_TEAM && owning && owning->team && owning->team == listening->team);
}

/* Each emission gives everyone in its audience the right to be told of it once. */
void ledger_emitted(sim *s, const room *source, const emission *emitted) {
    const match *live = room_match(source);
    const tr_world *world = live->world;
    for (tr_player player = TR_NOBODY; (player = tr_player_next(world, player)) != TR_NOBODY;) {
        if (!tr_player_get(world, player)->bot && may_hear(world, emitted, player)) {
            ++*COUNTER_AT(&s->emitted, live->identity.seed, (uint64_t)player, tr_tick(world),
                          emitted->event, emitted->source);
            *COUNTER_AT(&s->emitted, live->identity.seed, (uint64_t)player, tr_tick(world),
                        emitted->event, PROVISIONAL) += emitted->predictor == player;
        }
    }
}

/* A recovery finishes a torn tick where no hook can see it. */
void ledger_torn(sim *s, const truth *of, uint64_t tick) {
    *COUNTER_AT(&s->emitted, of->seed, tick, ANY_EVENT) = true;
}

void ledger_fault(sim *s, const room *failing) {
    const tr_world *world = room_match(failing)->world;
    for (tr_player player = TR_NOBODY; (player = tr_player_next(world, player)) != TR_NOBODY;) {
        const tr_player_info *info = tr_player_get(world, player);
        if (!info->bot) {
            actor *p = &s->actors[info->id - FIRST_PLAYER_ID];
            p->session.faulted = p->silenced = true;
        }
    }
}

static void check_echo(actor *p, const echo *got) {
    session *now = &p->session;
    echo *last = &now->last_echo[got->actor % ACTORS_MAX];
    /* Another's messages may have begun before this client came, but its own did not. */
    bool first = got->session > last->session &&
                 (got->number == 1 || (!last->session && got->session != now->stay));
    p->sim->counts->echoes++;
    if (got->poisoned) {
        sim_fail(p->sim, "actor %" PRIu32 " heard of an entry that crashed the rules", p->index);
    }
    if (!first && (got->session != last->session || got->number != last->number + 1)) {
        sim_fail(p->sim,
                 "actor %" PRIu32 " got reliable message %" PRIu32 " of token %" PRIu32
                 " after message %" PRIu32 " of token %" PRIu32,
                 p->index, got->number, got->session, last->number, last->session);
    }
    now->held_up_until = got->more ? now->status->snapshots : now->held_up_until;
    *last = *got;
}

void ledger_notice(actor *p, const tr_notice *notice) {
    sim *s = p->sim;
    const truth *of = truth_of_actor(p);
    if (!of || (notice->kind != TR_NOTICE_EVENT && notice->kind != TR_NOTICE_CANCELLED)) {
        return;
    }
    if (s->subject->echoes && notice->event == s->subject->echo_event) {
        check_echo(p, notice->data);
        return;
    }
    bool cancelled = notice->kind == TR_NOTICE_CANCELLED;
    tr_entity source = source_of(s->schema, notice->source);
    int64_t *told = COUNTER_AT(&s->told, p->session.stay, notice->tick, notice->event, source);
    *told += cancelled ? -1 : 1;
    *(cancelled ? &s->counts->cancellations : &s->counts->events) += 1;
    if (*told < 0) {
        sim_fail(s, "actor %" PRIu32 " had an event cancelled that it was never told of", p->index);
    }
    session *now = &p->session;
    if (!cancelled && now->heard_count - now->heard_settled < HEARD_KEPT) {
        now->heard[now->heard_count++ % HEARD_KEPT] =
            (heard){notice->tick, notice->event, source, now->status->snapshots};
    }
}

/* What a client was told, less what was cancelled, is no more than what happened. */
void ledger_settle(actor *p) {
    sim *s = p->sim;
    session *now = &p->session;
    if (s->now_ns < p->dark_until_ns[UP]) {
        now->held_up_until = now->status->snapshots;
    }
    for (; now->heard_settled < now->heard_count; now->heard_settled++) {
        const heard *one = &now->heard[now->heard_settled % HEARD_KEPT];
        uint64_t since = latest(one->snapshots, now->held_up_until);
        if (now->status->snapshots - since < SETTLED_S * s->schema->game.snapshot_hz) {
            return;
        }
        int64_t told = *COUNTER_AT(&s->told, now->stay, one->tick, one->event, one->source);
        int64_t emitted = *COUNTER_AT(&s->emitted, now->truth->seed, (uint64_t)now->status->player,
                                      one->tick, one->event, one->source);
        if (told > emitted && !*COUNTER_AT(&s->emitted, now->truth->seed, one->tick, ANY_EVENT)) {
            sim_fail(s,
                     "actor %" PRIu32 " was told %" PRId64 " times of a %s from entity %#" PRIx32
                     " in tick %" PRIu64 ", which happened %" PRId64 " times for it",
                     p->index, told, s->schema->events[one->event].record.name, one->source,
                     one->tick, emitted);
        }
    }
}

/* A door, the shooter's own body and a target out of their sight are met in the present. */
static bool was_rewound(const shot_result *result, const schema *tables) {
    return tables->types[tr_type_of(result->hit.seen)].def.hitbox_count &&
           !(result->life & SLOT_LIVE);
}

/* All the rewound targets that it struck, as one number. */
static tr_entity struck_by(const shot_query *shot, const schema *tables) {
    tr_entity all = 0;
    for (const shot_result *each = shot->results; each < shot->results + shot->count; each++) {
        all = was_rewound(each, tables) ? all * 31 + each->hit.seen : all;
    }
    return all;
}

static bool ended_in_present(const shot_query *shot, const schema *tables) {
    return shot->kind != SHOT_SPLASH && shot->results->hit.seen &&
           !was_rewound(shot->results, tables);
}

void ledger_client_shot(void *context, uint64_t tick, const shot_query *shot) {
    actor *p = context;
    session *now = &p->session;
    if (!ended_in_present(shot, p->sim->schema)) {
        now->shots[now->shot_count++ % SHOTS_KEPT] = (shot_seen){
            tick, shot->ray.origin, shot->ray.direction, struck_by(shot, p->sim->schema)};
    }
}

static bool same_vector(tr_vec3 a, tr_vec3 b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

/* A door shields from a splash as it stands in the present, which a client may mispredict if it has
 * moved in the last second. */
static bool is_by_moving_cover(const sim *s, const truth *of, const shot_query *splash) {
    const tr_world *world = room_match(of->live)->world;
    uint64_t before = of->newest - earliest(of->newest - of->oldest, s->schema->game.snapshot_hz);
    float reach = splash->shape.radius + tr_length(splash->shape.size);
    for (uint32_t index = 0; index < s->schema->room_type; index++) {
        const entity_type *type = &s->schema->types[index];
        bool covers = type->def.solid_count && !type->def.hitbox_count;
        for (uint32_t i = 0; covers && i < world->tables[index].count; i++) {
            tr_vec3 at = *state_position(type, world_state(world, index, i));
            const uint32_t *was = truth_sample(s, of, before, index, i);
            if (was && was[SAMPLE_HANDLE] &&
                tr_distance(at, truth_position(type, was)) > type->position->step &&
                tr_distance(at, splash->ray.origin) < type->solid_reach + reach) {
                return true;
            }
        }
    }
    return false;
}

/* A grenade bursts whether or not its thrower's input has come, and with it their view. */
static bool is_unforeseeable(const sim *s, const room *source, const shot_query *shot) {
    const seat *thrower = seat_of(source, shot->viewer);
    const truth *of = truth_of_room(s, source);
    return shot->kind == SHOT_SPLASH &&
           (thrower->input_tick != thrower->view_tick || (of && is_by_moving_cover(s, of, shot)));
}

/* The shooter was predicted correctly if it cast the same ray in the same tick. */
void ledger_server_shot(sim *s, const room *source, const shot_query *shot, const shot_view *view) {
    const tr_world *world = room_match(source)->world;
    const tr_player_info *shooter = tr_player_get(world, shot->viewer);
    if (view->kind != VIEW_REWOUND || shooter->bot || ended_in_present(shot, s->schema) ||
        is_unforeseeable(s, source, shot)) {
        return;
    }
    actor *p = &s->actors[shooter->id - FIRST_PLAYER_ID];
    const session *now = &p->session;
    for (uint32_t i = 0; now->truth && now->truth->live == source && i < SHOTS_KEPT; i++) {
        const shot_seen *own = &now->shots[i];
        if (own->tick == tr_tick(world) && same_vector(own->origin, shot->ray.origin) &&
            same_vector(own->direction, shot->ray.direction)) {
            s->counts->shots++;
            s->counts->hits += own->seen != 0;
            if (own->seen != struck_by(shot, s->schema)) {
                sim_fail(s,
                         "actor %" PRIu32 " struck entity %#" PRIx32 " in tick %" PRIu64
                         ", and its rewound ray %#" PRIx32 " (view %.2f, accepted as %.2f)",
                         p->index, own->seen, own->tick, struck_by(shot, s->schema),
                         (double)view->claimed / (1 << SUBTICK_BITS),
                         (double)view->accepted / (1 << SUBTICK_BITS));
            }
        }
    }
}

/* ---- Nonces. Keys change in a move, so the linker sends every call of packet_seal here. ------ */

static sim *watched;

void ledger_watch_nonces(sim *s) {
    watched = s;
}

static void note_nonce(sim *s, const uint8_t key[KEY_SIZE], bool aes, uint64_t sequence) {
    uint64_t name;
    memcpy(&name, key, sizeof name);
    /* One bit for each sequence, so that the map stays in the cache. */
    uint64_t *used = (uint64_t *)COUNTER_AT(&s->nonces, name, aes, sequence / 64);
    uint64_t bit = UINT64_C(1) << sequence % 64;
    s->counts->nonces++;
    if (*used & bit) {
        sim_fail(s, "%s sealed with the key %016" PRIx64 " and nonce %" PRIu64 ", which were used",
                 s->running ? s->running->name : "a client", name, sequence);
    }
    *used |= bit;
}

typeof(packet_seal) __real_packet_seal, __wrap_packet_seal;

size_t __wrap_packet_seal(const cipher *with, packet_type type, bool aes, uint64_t sequence,
                          bytes body, uint8_t *out) {
    if (watched->running ? !watched->running->dead : !watched->replaying) {
        note_nonce(watched, with->key, aes, sequence);
    }
    return __real_packet_seal(with, type, aes, sequence, body, out);
}
