#include "http/message.h"

#include <math.h>

#include "base/text.h"
#include "http/body.h"
#include "http/service.h"
#include "runtime/await.h"
#include "runtime/clock.h"
#include "sim/field.h"
#include "sim/record.h"
#include "store/json.h"

enum { RECEIPT_WAIT_MS = 5000 };

typedef struct message_job {
    message_order order;
    char room[TR_NAME_SIZE], key[BACKEND_KEY_MAX + 1];
    _Alignas(8) uint8_t data[STORED_STRUCT_SIZE_MAX];

    char unreadable[TR_ERROR_SIZE]; /* why the order has no data */

    sem_t answered;
    message_outcome outcome;
    char why[TR_ERROR_SIZE];
} message_job;

/* ---- Reading the body ---------------------------------------------------------------------- */

/* A profile is read leniently, but a backend's number must not be clamped, nor its text cut. */
static bool survives(const tr_field *field, const json_t *given, const json_t *kept) {
    if (json_is_array(given)) {
        bool same = json_is_array(kept) && json_array_size(given) <= json_array_size(kept);
        for (size_t i = 0; same && i < json_array_size(given); i++) {
            same = survives(field, json_array_get(given, i), json_array_get(kept, i));
        }
        return same;
    }
    if (field_is_float(field)) {
        return json_is_number(given) && isfinite((float)json_number_value(given));
    }
    uint64_t sent, read;
    if (field->kind == TR_KIND_U64) {
        return json_to_u64(given, &sent) && json_to_u64(kept, &read) && sent == read;
    }
    int64_t whole;
    if (field->kind == TR_KIND_I64) {
        return json_to_i64(given, &whole) && whole == json_integer_value(kept);
    }
    return json_equal(given, kept);
}

static bool is_in_range(const tr_field *field, const void *state) {
    bool within = true;
    for (uint32_t i = 0; field->min < field->max && i < field_scalars(field); i++) {
        double value = field_get(field, state, i);
        within = within && value >= field->min && value <= field->max;
    }
    return within;
}

static bool check_field(const record *type, const char *name, const json_t *given,
                        const void *state, char error[TR_ERROR_SIZE]) {
    const tr_field *field = field_find(type, name);
    if (!field) {
        return fail(error, "%s has no field \"%.48s\"", type->name, name);
    }
    json_t *kept = field_to_json(field, state);
    bool fits = json_is_null(given) || survives(field, given, kept);
    json_decref(kept);
    if (!fits) {
        return fail(error, "%s.%s cannot hold that value", type->name, name);
    }
    return json_is_null(given) || is_in_range(field, state) ||
           fail(error, "%s.%s takes %g to %g", type->name, name, field->min, field->max);
}

static bool read_fields(const record *type, json_t *fields, message_job *job) {
    memcpy(job->data, type->initial, type->size);
    if (fields && !json_is_object(fields)) {
        return fail(job->why, "\"fields\" takes an object");
    }
    bool valid = !fields || record_from_json(type, RECORD_ALL, fields, job->data, job->why);
    const char *name;
    json_t *value;
    json_object_foreach(fields, name, value) {
        valid = valid && check_field(type, name, value, job->data, job->why);
    }
    return valid;
}

static bool read_kind(const schema *tables, const json_t *value, message_job *job) {
    const char *kind = json_string_value(value);
    uint32_t count = tables->game.backend_message_count;
    job->order.message = record_index(tables->backend_messages, count, kind ?: "");
    if (job->order.message < count) {
        return true;
    }
    char known[TR_ERROR_SIZE] = "";
    for (uint32_t i = 0; i < count; i++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                 tables->backend_messages[i].name);
    }
    return count ? fail(job->why, "\"kind\" takes one of: %s", known)
                 : fail(job->why, "%s takes no messages from a backend", tables->game.name);
}

static bool read_key(const json_t *value, message_job *job) {
    const char *text = json_string_value(value);
    text_copy(job->key, sizeof job->key, text_bytes(text ?: ""));
    return !value || (text && text[0] && strcmp(text, job->key) == 0) ||
           fail(job->why, "\"key\" takes printable text of 1 to %d bytes", BACKEND_KEY_MAX);
}

static bool read_envelope(json_t *body, message_job *job) {
    message_order *order = &job->order;
    *order = (message_order){
        .room = job->room, .names_player = body_member(body, "player") != NULL, .key = job->key};
    return body_has_only(body, "room, player, kind, fields, key", job->why) &&
           body_read_name(body, "room", job->room, job->why) &&
           body_read_whole(body, "player", 0, UINT64_MAX, &order->player_id, job->why) &&
           (job->room[0] || order->names_player ||
            fail(job->why, "give the \"room\", the \"player\" or both")) &&
           read_key(body_member(body, "key"), job);
}

/* What this build cannot read may suit another, so it is an error only if the target is here. */
static void read_contents(const schema *tables, json_t *body, message_job *job) {
    message_order *order = &job->order;
    if (read_kind(tables, body_member(body, "kind"), job) &&
        read_fields(&tables->backend_messages[order->message], body_member(body, "fields"), job)) {
        order->data = job->data;
    } else {
        memcpy(job->unreadable, job->why, sizeof job->unreadable);
    }
}

/* ---- Sending it ---------------------------------------------------------------------------- */

static void note_outcome(void *context, message_outcome outcome, const char *why) {
    message_job *job = context;
    job->outcome = outcome;
    fail(job->why, "%s", why);
    sem_post(&job->answered);
}

static void pass_to_lobby(lobby *target, void *order) {
    lobby_send_message(target, order);
}

static void send_to_room(const service_config *config, message_job *job) {
    sem_init(&job->answered, false, 0);
    job->order.done = note_outcome;
    job->order.context = job;
    runtime_call(config->runtime, pass_to_lobby, &job->order);
    await_semaphore(&job->answered);
    sem_destroy(&job->answered);
}

static void send_once(const service_config *config, message_job *job) {
    job->order.checked_ns = clock_now();
    store_receipt before =
        store_find_receipt(config->store, job->key, RECEIPT_WAIT_MS, false, job->why);
    if (before != RECEIPT_NONE) {
        job->outcome = before == RECEIPT_FOUND ? MESSAGE_REPEATED : MESSAGE_LATER;
        return;
    }
    send_to_room(config, job);
    char cause[TR_ERROR_SIZE];
    if ((job->outcome == MESSAGE_APPLIED || job->outcome == MESSAGE_REPEATED) &&
        store_find_receipt(config->store, job->key, RECEIPT_WAIT_MS, true, cause) !=
            RECEIPT_FOUND) {
        job->outcome = MESSAGE_LATER;
        fail(job->why, "the room has had it, but that is not stored yet (%s)", cause);
    }
}

static void reply_not_here(const service_config *config, http_request *request,
                           const message_job *job) {
    char host[STORE_ADDRESS_SIZE];
    store_find_holder(config->store, job->room[0] ? job->room : NULL, job->order.player_id, host);
    http_reply_json(request, 404,
                    json_pack("{s:s, s:s*}", "error", job->why, "host", host[0] ? host : NULL));
}

void message_serve(http_request *request, void *context) {
    const service_config *config = context;
    json_t *body = http_json(request);
    message_job job = {0};
    if (!body) {
        return;
    }
    if (!read_envelope(body, &job)) {
        http_fail(request, 400, "%s", job.why);
        return;
    }
    read_contents(config->schema, body, &job);
    (job.key[0] ? send_once : send_to_room)(config, &job);
    if (job.outcome == MESSAGE_DECLINED && !job.order.data) {
        http_fail(request, 400, "%s", job.unreadable);
        return;
    }
    switch (job.outcome) {
    case MESSAGE_APPLIED:
    case MESSAGE_REPEATED:
        http_reply_json(
            request, 200,
            json_pack("{s:b, s:b}", "applied", true, "repeat", job.outcome == MESSAGE_REPEATED));
        break;
    case MESSAGE_DECLINED:
        http_reply_json(request, 200, json_pack("{s:b, s:s}", "applied", false, "reason", job.why));
        break;
    case MESSAGE_NO_TARGET:
        reply_not_here(config, request, &job);
        break;
    case MESSAGE_LATER:
        http_set_header(request, "Retry-After", "1");
        http_fail(request, 503, "%s", job.why);
        break;
    }
}
