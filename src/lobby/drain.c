/* A drain that moves each room to another host. A match that moves has no reason to end, so its
 * rules hear of the drain only if it has been unable to for a while. */
#include "lobby/moves.h"

#include "base/text.h"

enum {
    MOVES_AT_ONCE = 4,
    SAME_HOST_RETRY_MS = 200,
    RETRY_MS_MIN = 300,
    RETRY_MS_MAX = 5000,
    STUCK_S = 5
};

void lobby_move_out(lobby *lobby) {
    lobby->stats.moving_out = true;
    lobby_set_mode(lobby, LOBBY_DRAINING);
}

bool drain_is_stuck(const lobby *lobby, const listed_room *listed) {
    return listed->stuck_ns && lobby->time.now_ns >= listed->stuck_ns + STUCK_S * SECOND_NS;
}

void drain_note_failure(lobby *lobby, listed_room *listed, const char *why) {
    if (!lobby->stats.moving_out) {
        listed->retry_host[0] = 0;
        return;
    }
    fail(listed->stays, "%s", why);
    listed->stuck_ns = listed->stuck_ns ?: lobby->time.now_ns;
    /* Each wait is about as long as all those before it. */
    uint64_t wait_ms =
        MIN(RETRY_MS_MIN + (lobby->time.now_ns - listed->stuck_ns) / MS_NS, RETRY_MS_MAX);
    listed->retry_ns =
        lobby->time.now_ns + (listed->retry_host[0] ? SAME_HOST_RETRY_MS : wait_ms) * MS_NS;
    rooms_tell_of_drain(lobby, listed);
}

void drain_advance(lobby *lobby) {
    listed_room *each = lobby->stats.moving_out ? TAILQ_FIRST(&lobby->rooms) : NULL;
    for (; each && lobby->stats.moving < MOVES_AT_ONCE; each = TAILQ_NEXT(each, in_lobby)) {
        if (each->move.step || lobby->time.now_ns < each->retry_ns) {
            continue;
        }
        const char *obstacle = moves_obstacle(lobby, each);
        if (obstacle) {
            fail(each->stays, "%s", obstacle);
            continue;
        }
        char host[TR_ADDRESS_SIZE];
        memcpy(host, each->retry_host, sizeof host);
        each->retry_host[0] = 0;
        outgoing_start(lobby, each, host);
    }
}
