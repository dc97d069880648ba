/* From an admission to a seat, and back. A player's admissions take turns: a new one either takes
 * over the seat, claim and all, or waits for the old one to leave and only then asks for the
 * profile. So no profile is loaded before the last save, and none is saved before it is loaded. */
#include "lobby/moves.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

static const record *profile_record(const lobby *lobby) {
    return &lobby->config.schema->types[0].record;
}

static person *person_of(const lobby *lobby, const admission *one) {
    person *who = table_get(&lobby->people_by_id, one->player_id);
    assert(who);
    return who;
}

person *players_add(lobby *lobby, uint64_t id) {
    const record *profile = profile_record(lobby);
    hash_table *by_id = &lobby->people_by_id;
    assert(!table_get(by_id, id));
    person *who = by_id->count < by_id->capacity
                      ? calloc(1, sizeof *who + (profile->saved ? profile->size : 0))
                      : NULL;
    if (who) {
        who->id = id;
        table_put(by_id, id, who);
        TAILQ_INSERT_TAIL(&lobby->people, who, in_lobby);
    }
    return who;
}

static void refuse_waiting(lobby *lobby, person *who, goodbye why) {
    admission *refused = who->waiting;
    who->waiting = NULL;
    admission_refuse(lobby, refused, why);
}

/* ---- Claims -------------------------------------------------------------------------------- */

static void release(lobby *lobby, uint64_t player_id, uint64_t epoch) {
    const store_port *store = &lobby->config.store;
    store->send(store->context,
                &(store_request){.verb = STORE_RELEASE, .player = player_id, .epoch = epoch}, 1);
}

void players_release(lobby *lobby, uint64_t id, const connection_record *record,
                     const void *profile) {
    const store_port *store = &lobby->config.store;
    if (record->claimed) {
        store_request request = {
            .verb = STORE_RELEASE, .player = id, .epoch = record->epoch, .record = profile};
        store->send(store->context, &request, 1);
    }
}

static void release_if_held(lobby *lobby, person *who) {
    if (who->claim == CLAIM_HELD) {
        release(lobby, who->id, who->epoch);
        who->claim = CLAIM_NONE;
    }
}

static void claim(lobby *lobby, person *who) {
    assert(who->claim == CLAIM_NONE && !who->seated);
    const store_port *store = &lobby->config.store;
    store_request request = {.verb = STORE_CLAIM,
                             .player = who->id,
                             .token = who->waiting->fingerprint,
                             .token_expires = who->waiting->expires_unix_s};
    if (store->send(store->context, &request, 1)) {
        who->claim = CLAIM_ASKED;
        admission_move(lobby, who->waiting, ADMISSION_CLAIMING);
    } else {
        refuse_waiting(lobby, who,
                       goodbye_of(TR_REFUSED, "The profile store is busy. Try again shortly."));
    }
}

/* ---- Towards a seat ------------------------------------------------------------------------ */

static bool is_matchmade(const admission *one) {
    return !one->user.room[0] && !one->user.spectator && !one->takeover;
}

static void request_join(lobby *lobby, const person *who) {
    const admission *joiner = who->joining;
    struct {
        shard_request request;
        uint8_t profile[RECORD_SIZE_MAX];
    } message;
    message.request = (shard_request){.kind = REQUEST_JOIN, .room = joiner->room->job.identity.id};
    message.request.join = (join_request){
        .player_id = who->id,
        .stream = joiner->stream,
        .replaces = who->seated ? who->seated->record.id : 0,
        .has_profile = who->claim == CLAIM_HELD && who->has_profile,
        .tries_elsewhere = is_matchmade(joiner) && !joiner->opened_room,
        .user = joiner->user,
        .record = joiner->record,
    };
    size_t profile_size = message.request.join.has_profile ? profile_record(lobby)->size : 0;
    memcpy(message.profile, who->profile, profile_size);
    sender_post(&lobby->shards[joiner->room->policy.shard].requests, &message,
                sizeof message.request + profile_size);
}

static void join(lobby *lobby, person *who, listed_room *listed) {
    admission *joiner = who->waiting;
    if (joiner->user.spectator) {
        release_if_held(lobby, who);
    }
    joiner->takeover = who->seated != NULL;
    joiner->record.claimed = who->seated ? who->seated->record.claimed : who->claim == CLAIM_HELD;
    joiner->record.epoch = who->epoch;
    joiner->record.barred_messages = offenders_barred_messages(lobby, &joiner->record);
    joiner->room = listed;
    joiner->reserved = rooms_reserves(listed, joiner);
    who->waiting = NULL;
    who->joining = joiner;
    admission_move(lobby, joiner, ADMISSION_JOINING);
    if (listed_is_running(listed)) {
        request_join(lobby, who);
    }
}

void players_enter(lobby *lobby, const listed_room *started) {
    const admission *one;
    TAILQ_FOREACH(one, &started->admissions, in_list) {
        if (one->state == ADMISSION_JOINING) {
            request_join(lobby, person_of(lobby, one));
        }
    }
}

static void open_and_join(lobby *lobby, person *who) {
    const token_user *user = &who->waiting->user;
    bool named = user->room[0] != 0;
    char error[TR_ERROR_SIZE];
    const record *type = &lobby->config.schema->settings;
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
    game_mode mode;
    mode_unpack(type, user->mode, &mode); /* the matchmaker has checked it */
    mode_apply(type, &mode, memcpy(settings, lobby->settings, sizeof settings));
    room_order order = {.name = user->room, .settings = settings, .matchmade = !named};
    listed_room *listed = rooms_open(lobby, &order, named ? user->network : 0, error);
    if (listed) {
        who->waiting->opened_room = true;
        join(lobby, who, listed);
    } else {
        log_error(lobby_log(lobby), "cannot open a room: %s", error);
        refuse_waiting(lobby, who, goodbye_of(TR_REFUSED, "The server could not open a room."));
    }
}

static bool may_take_over(const lobby *lobby, const admission *holder, const admission *next) {
    const match_identity *identity = &holder->room->job.identity;
    const record *type = &lobby->config.schema->settings;
    game_mode mode;
    if (!next->user.room[0] && !(mode_unpack(type, next->user.mode, &mode) &&
                                 mode_fits(type, &mode, identity->settings))) {
        return false;
    }
    return holder->state == ADMISSION_SEATED && holder->room->state == LISTED_OPEN &&
           holder->user.spectator == next->user.spectator &&
           (!next->user.room[0] || strcmp(next->user.room, identity->name) == 0) &&
           (!next->user.match || next->user.match == identity->id);
}

/* Takes the waiting admission one step further. */
static void serve(lobby *lobby, person *who) {
    admission *next = who->waiting;
    const listed_room *named = next->user.room[0] ? rooms_find(lobby, next->user.room) : NULL;
    goodbye why;
    if ((who->seated && who->seated->room->parking) || (named && named->parking)) {
        return; /* until it runs, here or elsewhere */
    }
    if (redirects_take_token(lobby, next, &why)) {
        refuse_waiting(lobby, who, why);
        return;
    }
    if (who->seated && may_take_over(lobby, who->seated, next)) {
        join(lobby, who, who->seated->room);
        return;
    }
    placement found = matchmaker_choose(lobby, next, who->seated);
    bool needs_claim = profile_record(lobby)->saved && !next->user.spectator;
    next->deferred = found.where == PLACE_LATER;
    if (found.where == PLACE_NOWHERE) {
        if (found.overloaded) {
            lobby->stats.refused_for_load++;
        }
        refuse_waiting(lobby, who, found.refusal);
    } else if (who->seated) {
        admission_evict(lobby, who->seated, goodbye_of(TR_REPLACED, NULL));
    } else if (needs_claim && who->claim == CLAIM_NONE) {
        claim(lobby, who);
    } else if (next->deferred || (found.room && found.room->parking)) {
        lobby_proceed_in(lobby, DEFERRAL_MS * MS_NS);
    } else if (found.room) {
        join(lobby, who, found.room);
    } else {
        open_and_join(lobby, who);
    }
}

/* Call after any change to a person. It does whatever is next for them, and may free them. */
static void advance(lobby *lobby, person *who) {
    if (who->waiting && !who->joining && who->claim != CLAIM_ASKED && !lobby->gate_shut &&
        lobby->stats.mode != LOBBY_DETACHING && lobby->stats.loading == 0) {
        serve(lobby, who);
    }
    if (!who->waiting && !who->joining && !who->seated && who->claim != CLAIM_ASKED) {
        release_if_held(lobby, who);
        table_remove(&lobby->people_by_id, who->id, who);
        TAILQ_REMOVE(&lobby->people, who, in_lobby);
        free(who);
    }
}

void players_advance_all(lobby *lobby) {
    for (admission *one = TAILQ_FIRST(&lobby->waiting), *next; one; one = next) {
        next = TAILQ_NEXT(one, in_list);
        advance(lobby, person_of(lobby, one));
    }
}

static bool is_banned(const lobby *lobby, uint64_t id, goodbye *why) {
    const store_port *store = &lobby->config.store;
    uint64_t until_unix_ms = store->banned_until ? store->banned_until(store->context, id) : 0;
    if (until_unix_ms > lobby->time.unix_ms) {
        *why = matchmaker_barred(lobby, "this game", until_unix_ms);
    }
    return until_unix_ms > lobby->time.unix_ms;
}

void players_evict_banned(lobby *lobby) {
    person *who;
    goodbye why;
    TAILQ_FOREACH(who, &lobby->people, in_lobby) {
        if (who->seated && is_banned(lobby, who->id, &why)) {
            players_evict(lobby, who, why);
        }
    }
}

void players_admit(lobby *lobby, admission *admitted) {
    uint64_t id = admitted->player_id;
    goodbye why;
    if (is_banned(lobby, id, &why)) {
        admission_refuse(lobby, admitted, why);
        return;
    }
    if (!offenders_may_join(lobby, &admitted->record)) {
        admission_refuse(lobby, admitted,
                         goodbye_of(TR_REFUSED,
                                    "The game has lately crashed several times with you "
                                    "in it. Try again in ten minutes."));
        return;
    }
    person *who = table_get(&lobby->people_by_id, id) ?: players_add(lobby, id);
    if (!who) {
        admission_refuse(lobby, admitted, goodbye_of(TR_FULL, "The server is full."));
        return;
    }
    if (who->waiting) {
        refuse_waiting(lobby, who, goodbye_of(TR_REPLACED, NULL));
    }
    if (who->joining && !listed_is_running(who->joining->room)) {
        admission_refuse(lobby, who->joining, goodbye_of(TR_REPLACED, NULL));
        who->joining = NULL;
    }
    who->waiting = admitted;
    admission_move(lobby, admitted, ADMISSION_WAITING);
    advance(lobby, who);
}

void players_turn_away(lobby *lobby, admission *waiting, goodbye why) {
    person *who = person_of(lobby, waiting);
    assert(who->waiting == waiting);
    refuse_waiting(lobby, who, why);
    advance(lobby, who);
}

static void take_seat(lobby *lobby, person *who, admission *joiner, tr_player player) {
    assert(joiner->takeover == (who->seated != NULL));
    log_info(lobby_log(lobby), "player %" PRIu64 " (%s) %s room %s", who->id, joiner->user.name,
             joiner->takeover ? "rejoined" : "joined", joiner->room->job.identity.name);
    lobby->stats.joins++;
    if (!joiner->takeover && !joiner->user.spectator) {
        rooms_doubt(lobby, joiner->room, false);
    }
    if (who->seated) {
        lobby->stats.takeovers++;
        admission_move(lobby, who->seated, ADMISSION_REPLACED);
    }
    if (!joiner->user.spectator) {
        holds_redeem(lobby, joiner->room, who->id);
    }
    joiner->player = player;
    joiner->stream = 0;
    joiner->gauges.team = joiner->user.team;
    admission_move(lobby, joiner, ADMISSION_SEATED);
    who->seated = joiner;
    who->claim = CLAIM_NONE;
}

/* A room may refuse because of its own state, as in mid-match, so a player who named no room tries
 * others, and at last a new one. If that refuses too, the cause is the player, and the rooms
 * before it are cleared of doubt. */
static bool may_try_elsewhere(lobby *lobby, admission *refused) {
    if (!is_matchmade(refused)) {
        return false;
    }
    if (!refused->opened_room) {
        if (refused->rooms_tried < ROOMS_TRIED_MAX) {
            refused->refused_by[refused->rooms_tried++] = refused->room->job.identity.id;
        }
        rooms_doubt(lobby, refused->room, true);
        return true;
    }
    for (uint32_t i = 0; i < refused->rooms_tried; i++) {
        listed_room *cleared = table_get(&lobby->rooms_by_id, refused->refused_by[i]);
        if (cleared) {
            rooms_doubt(lobby, cleared, false);
        }
    }
    return false;
}

void players_strand(lobby *lobby, admission *joining, goodbye why) {
    person *who = person_of(lobby, joining);
    assert(who->joining == joining);
    who->joining = NULL;
    who->eviction.reason = TR_REASON_NONE;
    admission_refuse(lobby, joining, why);
    advance(lobby, who);
}

void players_joined(lobby *lobby, admission *joining, const shard_report *answer) {
    person *who = person_of(lobby, joining);
    assert(who->joining == joining);
    who->joining = NULL;
    if (answer->kind == REPORT_SEATED) {
        take_seat(lobby, who, joining, answer->player);
    } else if (answer->kind == REPORT_REFUSED && !may_try_elsewhere(lobby, joining)) {
        admission_refuse(lobby, joining, answer->why);
    } else if (who->waiting) {
        admission_refuse(lobby, joining, goodbye_of(TR_REPLACED, NULL));
    } else if (who->eviction.reason) {
        admission_refuse(lobby, joining, who->eviction);
    } else {
        who->waiting = joining;
        admission_move(lobby, joining, ADMISSION_WAITING);
    }
    if (who->eviction.reason && who->seated) {
        admission_evict(lobby, who->seated, who->eviction);
    }
    who->eviction.reason = TR_REASON_NONE;
    advance(lobby, who);
}

/* ---- Out of a seat ------------------------------------------------------------------------- */

/* The rules refused them only once they had loaded, and their client is still saying hello. */
static void wait_again(lobby *lobby, person *who, const shard_report *report) {
    admission *one = who->waiting = who->seated;
    who->seated = NULL;
    one->record.link = report->link;
    one->record.follows = report->follows;
    one->fingerprint = 0; /* the store has spent it */
    one->keep_alives = MAX(one->keep_alives, 1);
    admission_move(lobby, one, ADMISSION_WAITING);
}

void players_left(lobby *lobby, admission *leaver, const shard_report *report) {
    person *who = person_of(lobby, leaver);
    if (report->why.reason == TR_REFUSED && may_try_elsewhere(lobby, leaver) && report->untold &&
        leaver->state == ADMISSION_SEATED && !who->waiting && !who->joining) {
        wait_again(lobby, who, report);
        advance(lobby, who);
        return;
    }
    if (who->seated == leaver) {
        log_info(lobby_log(lobby), "player %" PRIu64 " (%s) left room %s: %s", who->id,
                 leaver->user.name, leaver->room->job.identity.name,
                 reason_name(report->why.reason));
        who->seated = NULL;
    }
    admission_left(lobby, leaver, report);
    advance(lobby, who);
}

void players_detached(lobby *lobby, admission *seated) {
    person *who = person_of(lobby, seated);
    assert(who->seated == seated);
    who->seated = NULL;
    admission_move(lobby, seated, ADMISSION_FREED);
    if (who->waiting) { /* it would load a profile that the detached seat has yet to save */
        refuse_waiting(lobby, who, goodbye_of(TR_REFUSED, "The server is restarting. Try again."));
    }
    advance(lobby, who);
}

void players_moved(lobby *lobby, admission *one, admission_state next) {
    person *who = one->state == ADMISSION_RETURNING ? NULL : person_of(lobby, one);
    admission_move(lobby, one, next);
    if (who) {
        who->seated = NULL;
        advance(lobby, who);
    }
}

void players_evict(lobby *lobby, person *who, goodbye why) {
    if (who->joining) {
        who->eviction = why;
    } else if (who->seated) {
        admission_evict(lobby, who->seated, why);
    }
}

/* ---- The store's answers ------------------------------------------------------------------- */

static void give_up_claim(lobby *lobby, person *who, const store_answer *answer) {
    const admission *holder = who ? (who->joining ?: who->seated) : NULL;
    goodbye why = goodbye_of(TR_REPLACED, "You joined on another server.");
    if (holder && holder->record.claimed && holder->record.epoch == answer->epoch) {
        players_evict(lobby, who, why);
    } else if (!who || !who->waiting || who->claim != CLAIM_HELD || who->epoch != answer->epoch) {
        release(lobby, answer->player, answer->epoch);
    } else if (who->waiting->user.spectator) {
        release_if_held(lobby, who);
    } else {
        players_turn_away(lobby, who->waiting, why); /* which releases it */
    }
}

static void hold_claim(lobby *lobby, person *who, const store_answer *answer) {
    who->claim = CLAIM_HELD;
    who->epoch = answer->epoch;
    who->has_profile = answer->profile != NULL;
    if (answer->profile) {
        memcpy(who->profile, answer->profile, profile_record(lobby)->size);
    }
}

void players_store_answered(lobby *lobby, const store_answer *answer) {
    person *who = table_get(&lobby->people_by_id, answer->player);
    bool asked = who && who->claim == CLAIM_ASKED;
    if (answer->outcome == STORE_EVICT && asked) {
        return; /* it may be about the claim that is on its way, and the other host asks again */
    }
    if (!asked) {
        if (answer->outcome != STORE_REFUSED) {
            give_up_claim(lobby, who, answer);
        }
        return;
    }
    /* The admission that asked may have given way to a newer one, which a refusal is not about. */
    bool asker_waits = who->waiting && who->waiting->state == ADMISSION_CLAIMING;
    if (answer->outcome == STORE_LOADED) {
        hold_claim(lobby, who, answer);
        if (asker_waits) {
            admission_move(lobby, who->waiting, ADMISSION_WAITING);
        }
    } else {
        who->claim = CLAIM_NONE;
        if (asker_waits) {
            refuse_waiting(lobby, who, goodbye_of(TR_REFUSED, answer->text));
        }
    }
    advance(lobby, who);
}
