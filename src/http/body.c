#include "http/body.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"
#include "sim/field.h"
#include "store/json.h"

json_t *body_member(const json_t *body, const char *key) {
    json_t *value = json_object_get(body, key);
    return json_is_null(value) ? NULL : value;
}

bool body_has_only(json_t *body, const char *known, char error[TR_ERROR_SIZE]) {
    const char *key;
    json_t *value;
    json_object_foreach(body, key, value) {
        const char *at = known;
        while (*at && (strcspn(at, ",") != strlen(key) || strncmp(at, key, strlen(key)) != 0)) {
            at += strcspn(at, ",");
            at += strspn(at, ", ");
        }
        if (!*at) {
            return fail(error, "unknown member \"%.32s\": this route takes %s", key, known);
        }
    }
    return true;
}

bool body_read_whole(const json_t *body, const char *key, uint64_t min, uint64_t max, uint64_t *out,
                     char error[TR_ERROR_SIZE]) {
    const json_t *value = body_member(body, key);
    return !value || (json_to_u64(value, out) && *out >= min && *out <= max) ||
           fail(error, "\"%s\" takes a whole number from %" PRIu64 " to %" PRIu64, key, min, max);
}

bool body_read_boolean(const json_t *body, const char *key, bool *out, char error[TR_ERROR_SIZE]) {
    const json_t *value = body_member(body, key);
    if (value) {
        *out = json_is_true(value);
    }
    return !value || json_is_boolean(value) || fail(error, "\"%s\" takes true or false", key);
}

bool body_read_name(const json_t *body, const char *key, char out[TR_NAME_SIZE],
                    char error[TR_ERROR_SIZE]) {
    const json_t *value = body_member(body, key);
    const char *text = json_string_value(value);
    if (text) {
        text_copy(out, TR_NAME_SIZE, text_bytes(text));
    }
    return !value || (text && strcmp(text, out) == 0) ||
           fail(error, "\"%s\" takes printable text of at most %d bytes", key, TR_NAME_SIZE - 1);
}

bool query_read_int64_form(const http_request *request, bool *quoted, char error[TR_ERROR_SIZE]) {
    const char *form = http_query(request, "int64");
    *quoted = form && strcmp(form, "string") == 0;
    return !form || *quoted || strcmp(form, "number") == 0 ||
           fail(error, "\"int64\" takes string or number");
}

static void write_elements(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        fputs(json_string_value(value), out);
    } else if (!json_is_array(value)) {
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_COMPACT);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        fputs(i > 0 ? "," : "", out);
        write_elements(out, json_array_get(value, i));
    }
}

/* As --option takes it, to be freed. A backend may send back the arrays that it was given. */
static char *setting_text(const tr_field *field, const json_t *value) {
    if (json_is_array(value) && (!field || field->kind == TR_KIND_TEXT)) {
        return json_dumps(value, JSON_COMPACT);
    }
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        write_elements(out, value);
        fclose(out);
    }
    return text;
}

bool body_read_mode(const json_t *body, const char *key, const record *settings, game_mode *out,
                    char error[TR_ERROR_SIZE]) {
    json_t *object = body_member(body, key), *value;
    bool valid = !object || json_is_object(object) || fail(error, "\"%s\" takes an object", key);
    const char *name;
    json_object_foreach(object, name, value) {
        char *text = setting_text(settings ? field_find(settings, name) : NULL, value);
        valid = valid && text && mode_set(settings, out, name, text, error);
        free(text);
    }
    return valid;
}

static bool read_data(const json_t *value, token_user *user, char error[TR_ERROR_SIZE]) {
    const char *text = json_string_value(value);
    return !value ||
           (text && sodium_base642bin(user->data, sizeof user->data, text, strlen(text), "\r\n",
                                      NULL, NULL, sodium_base64_VARIANT_ORIGINAL) == 0) ||
           fail(error, "\"data\" takes at most %d bytes, in base64", TR_JOIN_DATA_SIZE);
}

bool body_read_player(const json_t *body, token_order *out, char error[TR_ERROR_SIZE]) {
    uint64_t team = 0;
    bool valid = (body_member(body, "id") || fail(error, "give the player's \"id\"")) &&
                 body_read_whole(body, "id", 0, UINT64_MAX, &out->id, error) &&
                 body_read_name(body, "name", out->user.name, error) &&
                 body_read_whole(body, "team", 0, UINT8_MAX, &team, error) &&
                 read_data(body_member(body, "data"), &out->user, error);
    out->user.team = (uint8_t)team;
    return valid;
}
