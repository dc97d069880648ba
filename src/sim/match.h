/* A match is a world, its recent past, and the log that moves it on. Running a room, recovering
 * it, replaying it and checking it are all the same thing: load a keyframe, apply entries.
 * A segment is one keyframe and the entries after it; docs/formats.md has the bytes. */
#pragma once

#include "sim/backend.h"
#include "sim/history.h"
#include "sim/tick.h"

/* A reader refuses another version, but opens any revision of its own: a game's wasm goes on
 * playing the recordings of a newer server. */
enum { KEYFRAME_VERSION = 1, KEYFRAME_REVISION = 1 };
enum { START_LOG_SIZE = 2048 };

/* What never changes in a match. */
typedef struct match_identity {
    uint64_t id; /* unique: names its recording and its result */
    uint64_t seed;
    uint64_t started_unix_ms;
    char name[TR_NAME_SIZE];
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
} match_identity;

typedef struct match {
    const schema *schema;
    match_identity identity;
    uint64_t rules;    /* a hash of the game's code, which keyframes carry */
    uint32_t revision; /* of its latest keyframe, and so of the log after that */
    tr_level *level;
    tr_world *world; /* set its observer to hear what happens */
    history *history;
    sighting *sightings; /* of the view being judged */
    bytes *views;        /* each shooter's entry, while its tick runs */
    /* What the game's `start` gave to tr_log, after a warning if that was too much. Each line ends
     * in a newline. */
    char start_log[START_LOG_SIZE];
} match;

/* Builds the level, unless the schema's cache has `found` it, and leaves the world empty.
 * `asset_ids` are a keyframe's, or empty for a new match. */
match *match_allocate(const schema *schema, uint64_t rules, const match_identity *identity,
                      bytes asset_ids, tr_level *found, char error[TR_ERROR_SIZE]);
/* Builds the level and runs the game's `start`. */
match *match_create(const schema *schema, uint64_t rules, const match_identity *identity,
                    uint64_t first_tick, char error[TR_ERROR_SIZE]);
void match_destroy(match *match);

/* ---- Keyframes ----------------------------------------------------------------------------- */

/* What a keyframe says of itself, which can be read without its game. */
typedef struct keyframe_info {
    char game[TR_NAME_SIZE];
    match_identity identity; /* without the settings */
    uint64_t rules, schema_hash, level_hash, tick;
    uint32_t prediction_version, revision;
    schema_rates rates;
    bytes outline;   /* within the segment; empty in revision 0 */
    bytes asset_ids; /* within it too: see sim/asset.h */
    size_t size;     /* where the entries start */
} keyframe_info;

size_t keyframe_size_max(const schema *schema);
void keyframe_write(const match *match, writer *out);
/* Checks the version and the checksum. */
bool keyframe_peek(bytes segment, keyframe_info *info, char error[TR_ERROR_SIZE]);
/* Whether the clients of the keyframe's match could play on with this schema. If not, `change` says
 * what differs. */
bool keyframe_suits_clients(const keyframe_info *info, const schema *schema,
                            char change[TR_ERROR_SIZE]);
/* A match at the segment's keyframe. Types and fields are matched by name: new ones take their
 * initial values, and dropped ones are skipped. */
match *keyframe_open(const schema *schema, uint64_t rules, bytes segment,
                     char error[TR_ERROR_SIZE]);
/* The same into a match that has the keyframe's identity, keeping its level. */
bool keyframe_load(match *match, bytes segment, char error[TR_ERROR_SIZE]);

/* ---- Entries ------------------------------------------------------------------------------- */

typedef enum entry_kind {
    ENTRY_JOIN = 1,
    ENTRY_LEAVE,
    ENTRY_MESSAGE,
    ENTRY_STEP, /* each player's input; the tick's views and hash follow */
    ENTRY_VIEW,
    ENTRY_HASH,
    ENTRY_BACKEND, /* see sim/backend.h */
    ENTRY_OUTBOX,  /* one byte: whether it is full from here on */
    ENTRY_DRAIN,   /* empty: the server is draining */
} entry_kind;

typedef struct entry {
    entry_kind kind;
    bytes body;
} entry;

/* Splits off the next entry without applying it. False at the end, or if it is cut short. */
bool entry_read(reader *log, entry *next);

/* An entry is its kind, its body's size in three bytes, and the body. */
enum { ENTRY_HEADER_SIZE = 4 };

static inline uint32_t entry_header(entry_kind kind, size_t body_size) {
    assert(body_size < 1 << 24);
    return (uint32_t)body_size << 8 | kind;
}

/* Bodies. A step's is written with inputs_write. */
void entry_write_join(writer *out, const arrival *joining);
void entry_write_leave(writer *out, tr_player player, tr_reason reason, const char *explanation);
void entry_write_message(writer *out, const schema *schema, tr_player player, uint32_t message,
                         const uint32_t *lanes);
void entry_write_view(writer *out, tr_player player, const shot_view *view);
/* After it, one for each entity that the shooter had: the frames on either side of the view,
 * counted from the frame that the view falls in. `ahead` is 0 if there was none after. */
void entry_write_sighting(writer *out, uint32_t type, uint32_t index, uint32_t behind,
                          uint32_t ahead, bool loose);
enum { SIGHTING_SIZE = 4 };

/* Applies any entry but a tick's. `refusal` gets the game's, or NULL. False if corrupt. */
bool match_command(match *match, entry command, const char **refusal);
/* Runs a tick. `views` gives the body of a shooter's view entry, or nothing if it was lost. */
bool match_step(match *match, bytes inputs, bytes (*views)(void *context, tr_player player),
                void *context);

typedef enum apply_result {
    APPLIED_COMMAND, /* an entry between two ticks */
    APPLIED_TICK,
    APPLIED_DIVERGED, /* a tick, whose hash is not the logged one */
    APPLY_END,
    APPLY_CORRUPT,
} apply_result;

/* Applies the next entry, or a whole tick. The log must have been written by the same rules. */
apply_result match_apply(match *match, reader *log);
