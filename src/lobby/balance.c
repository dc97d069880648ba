/* Moves rooms from the busiest shard to the idlest. Three things keep that from flapping: the loads
 * must differ much and for a while, a move must at least halve the difference if it overshoots, and
 * a room that has moved stays for a time. */
#include "lobby/moves.h"

enum { UNEVEN_MS = 1000, SETTLED_S = 30, ROOMS_AT_ONCE = 32 };

static const float BUSY = 0.5f, UNEVEN = 0.25f, EVEN = 0.05f;
static const float COST_SHARE_MAX = 0.75f; /* of the difference */

void balance_leave_alone(const lobby *lobby, listed_room *listed) {
    listed->settled_ns = lobby->time.now_ns + SETTLED_S * SECOND_NS;
}

static bool runs_on(const listed_room *listed, uint32_t shard) {
    return listed_is_running(listed) && listed->state < LISTED_CLOSING && !listed->parking &&
           listed->policy.shard == shard;
}

/* A room's own gauge leaves out receiving and sending, so the whole load is shared out by those. */
static float load_per_cpu(const lobby *lobby, uint32_t shard) {
    float cpu = 0;
    const listed_room *each;
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        cpu += runs_on(each, shard) ? each->gauges.cpu : 0;
    }
    return cpu > 0 ? lobby->shards[shard].steady_load / cpu : 0;
}

static void even_out(lobby *lobby, uint32_t from, uint32_t to, float difference) {
    float scale = load_per_cpu(lobby, from);
    uint32_t moved = 0;
    listed_room *each;
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        float cost = each->gauges.cpu * scale;
        if (difference < EVEN || moved == ROOMS_AT_ONCE) {
            break;
        }
        if (runs_on(each, from) && cost > 0 && cost <= COST_SHARE_MAX * difference &&
            lobby->time.now_ns >= each->settled_ns && !each->move.step &&
            !moves_obstacle(lobby, each)) {
            balance_leave_alone(lobby, each);
            moves_change_shard(lobby, each, to);
            difference -= 2 * cost;
            moved++;
        }
    }
}

void balance_review(lobby *lobby) {
    const listed_shard *shards = lobby->shards;
    uint32_t busiest = 0, idlest = 0;
    for (uint32_t i = 1; i < lobby->config.shards; i++) {
        busiest = shards[i].steady_load > shards[busiest].steady_load ? i : busiest;
        idlest = shards[i].steady_load < shards[idlest].steady_load ? i : idlest;
    }
    float difference = shards[busiest].steady_load - shards[idlest].steady_load;
    if (!lobby->config.balance || shards[busiest].steady_load < BUSY || difference < UNEVEN) {
        lobby->uneven_ns = 0;
    } else if (lobby->uneven_ns == 0) {
        lobby->uneven_ns = lobby->time.now_ns;
    } else if (lobby->time.now_ns >= lobby->uneven_ns + UNEVEN_MS * MS_NS) {
        lobby->uneven_ns = lobby->time.now_ns; /* by the next time, these have been measured */
        even_out(lobby, busiest, idlest, difference);
    }
}
