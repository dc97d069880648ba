#include "http/room_list.h"

#include <stdlib.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "sim/field.h"
#include "store/json.h"
#include "store/listing.h"

#define FRESH_NS SECOND_NS

void room_list_init(room_list_cache *cache, const service_config *config) {
    *cache = (room_list_cache){.config = config, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void room_list_free(room_list_cache *cache) {
    free(cache->text);
}

static json_t *choices_json(const char *choices) {
    json_t *names = json_array();
    for (const char *at = choices; at;) {
        const char *bar = strchr(at, '|');
        json_array_append_new(names, json_stringn(at, bar ? (size_t)(bar - at) : strlen(at)));
        at = bar ? bar + 1 : NULL;
    }
    return names;
}

static json_t *modes_json(const service_config *config) {
    const record *type = &config->schema->settings;
    json_t *modes = json_array();
    for (uint32_t i = 0; i < type->field_count; i++) {
        const tr_field *field = &type->fields[i];
        if (!field->choosable) {
            continue;
        }
        const char *choices = field->choices ?: field->kind == TR_KIND_BOOL ? "off|on" : NULL;
        int initial = (int)field_get(field, config->settings ?: type->initial, 0);
        json_array_append_new(
            modes, choices ? json_pack("{ss so si}", "name", field->name, "choices",
                                       choices_json(choices), "initial", initial)
                           : json_pack("{ss si si si}", "name", field->name, "min", (int)field->min,
                                       "max", (int)field->max, "initial", initial));
    }
    return modes;
}

/* The lobby's thread only copies; the JSON is made on the request's. */
typedef struct own_rooms {
    store_room *at;
    size_t count;
} own_rooms;

static void copy_rooms(lobby *source, void *context) {
    own_rooms *own = context;
    own->at = calloc(lobby_get_stats(source).rooms + 1, sizeof *own->at);
    own->count = own->at ? lobby_publish_rooms(source, own->at) : 0;
}

static int fullest_first(const void *a, const void *b) {
    const store_room *first = a, *second = b;
    return first->players != second->players ? (int)second->players - (int)first->players
                                             : strcmp(first->name, second->name);
}

static uint32_t players_in(const json_t *room) {
    return (uint32_t)json_integer_value(json_object_get(room, "players"));
}

/* Merges this host's with the `others`, which are fullest first too, and may be NULL. */
static json_t *rooms_json(const service_config *config, const json_t *others) {
    own_rooms own = {0};
    runtime_call(config->runtime, copy_rooms, &own);
    if (own.count > 0) {
        qsort(own.at, own.count, sizeof *own.at, fullest_first);
    }
    json_t *rooms = json_array();
    for (size_t mine = 0, theirs = 0; json_array_size(rooms) < LISTING_ROOMS_MAX;) {
        json_t *other = json_array_get(others, theirs);
        if (mine < own.count && (!other || own.at[mine].players >= players_in(other))) {
            const store_room *room = &own.at[mine++];
            if (room->flags & STORE_ROOM_LISTED) {
                json_array_append_new(rooms, listing_room_json(config->schema, room));
            }
        } else if (other) {
            json_array_append(rooms, other);
            theirs++;
        } else {
            break;
        }
    }
    free(own.at);
    return rooms;
}

/* With the lock held. */
static void reply(http_request *request, const room_list_cache *cache) {
    if (cache->text) {
        http_set_header(request, "Cache-Control", "max-age=1");
        http_set_header(request, "Vary", "Origin");
        http_reply(request, 200, "application/json", text_bytes(cache->text));
    } else {
        http_fail(request, 503, "the server is out of memory: try again shortly");
    }
}

typedef struct renewal {
    room_list_cache *cache;
    json_t *others;
} renewal;

static void renew(http_request *request, void *context) {
    const renewal *job = context;
    room_list_cache *cache = job->cache;
    const service_config *config = cache->config;
    json_t *rooms = config->room_list ? rooms_json(config, job->others) : json_array();
    json_t *answer = json_pack("{so so}", "rooms", rooms, "modes", modes_json(config));
    char *text = answer ? json_dumps(answer, RECORD_JSON_FLAGS) : NULL;
    json_decref(answer);
    json_decref(job->others);
    pthread_mutex_lock(&cache->lock);
    free(cache->text);
    cache->text = text;
    reply(request, cache);
    pthread_mutex_unlock(&cache->lock);
}

static void resume(void *request) {
    http_resume(request);
}

/* Whoever finds it stale renews it, and meanwhile the others get what there is. */
void room_list_serve(http_request *request, room_list_cache *cache) {
    uint64_t now_ns = clock_now();
    pthread_mutex_lock(&cache->lock);
    bool fresh = cache->text && now_ns < cache->made_ns + FRESH_NS;
    if (fresh) {
        reply(request, cache);
    } else {
        cache->made_ns = now_ns;
    }
    pthread_mutex_unlock(&cache->lock);
    if (fresh) {
        return;
    }
    store *directory = cache->config->store;
    bool asks_others = cache->config->room_list && listing_has_others(directory);
    renewal *job = asks_others ? malloc(sizeof *job) : NULL;
    if (!job) {
        renew(request, &(renewal){cache});
        return;
    }
    *job = (renewal){cache};
    bool paused = http_pause(request, renew, job);
    listing_fetch(directory, &job->others, paused ? resume : NULL, request);
    if (!paused) {
        renew(request, job);
    }
}
