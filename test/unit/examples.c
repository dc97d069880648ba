/* The worked examples in the docs, read from the pages themselves and compared with what the real
 * encoders write and the real decoders read. docs/protocol.md explains their notation. */
#include <criterion/criterion.h>
#include <ctype.h>
#include <stdio.h>

#include "base/units.h"
#include "client/probe.h"
#include "link/peer.h"
#include "support/cluster.h"
#include "support/memory.h"
#include "wire/message.h"

/* ---- Reading examples ---------------------------------------------------------------------- */

enum { TEXT_SIZE = 1 << 17, LINE_SIZE = 256, WORD_SIZE = 64, BUFFERS = 64 };

static char pages[TEXT_SIZE], source[TEXT_SIZE];

static void append_file(char text[TEXT_SIZE], const char *path) {
    FILE *in = fopen(path, "r");
    cr_assert(in, "cannot open %s", path);
    size_t used = strlen(text), space = TEXT_SIZE - 1 - used;
    cr_assert_lt(fread(text + used, 1, space, in), space);
    fclose(in);
}

/* Its bytes last until the test ends. */
static bit_writer new_writer(void) {
    static uint8_t buffers[BUFFERS][TR_DATAGRAM_MAX];
    static size_t used;
    cr_assert_lt(used, BUFFERS);
    return bit_writer_of(buffers[used++], sizeof buffers[0]);
}

static bytes finished(bit_writer out) {
    cr_assert(!out.failed);
    return (bytes){out.data, bits_finish(&out)};
}

static void assert_equal(const char *name, bytes written, bytes real) {
    char hex[3 * TR_DATAGRAM_MAX + 1] = "";
    for (size_t i = 0; i < real.size; i++) {
        snprintf(hex + 3 * i, sizeof hex - 3 * i, " %02x", real.data[i]);
    }
    cr_assert(written.size == real.size && memcmp(written.data, real.data, real.size) == 0,
              "example %s should be%s", name, hex);
}

static void put_value(bit_writer *out, const char *how, uint32_t n, const char *text) {
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    cr_assert(end > text && !*end, "%s is no number", text);
    if (strcmp(how, "u") == 0) {
        cr_assert(n == 64 || value >> n == 0, "%s does not fit in %u bits", text, n);
        for (uint32_t i = 0; i < n; i++) {
            put_bits(out, value >> i & 1, 1);
        }
    } else if (strcmp(how, "code") == 0) {
        put_code(out, (uint32_t)value, n);
    } else if (strcmp(how, "signed") == 0) {
        put_code(out, zigzag((uint32_t)value), n);
    } else {
        cr_assert_str_eq(how, "diff");
        put_bits(out, value != 0, 1);
        if (value != 0) {
            put_code(out, zigzag((uint32_t)value) - 1, n);
        }
    }
}

static void read_example(const char *name, bit_writer *listed, bit_writer *stated);

static void put_word(bit_writer *out, const char *word) {
    char name[WORD_SIZE], number[WORD_SIZE], value[WORD_SIZE];
    int parts = sscanf(word, "%63[a-z](%63[0-9])=%63s", name, number, value);
    if (parts == 3) {
        put_value(out, name, (uint32_t)strtoul(number, NULL, 10), value);
    } else if (parts == 2 && strcmp(name, "zeros") == 0) {
        for (unsigned long left = strtoul(number, NULL, 10); left > 0; left--) {
            put_bits(out, 0, 8);
        }
    } else if (strcmp(word, "align") == 0) {
        bits_finish(out);
    } else if (sscanf(word, "<%63[a-z-]>", name) == 1) {
        bit_writer unused = new_writer();
        read_example(name, out, &unused);
    } else {
        cr_assert(strlen(word) == 2 && isxdigit(word[0]) && isxdigit(word[1]), "what is %s?", word);
        put_bits(out, strtoul(word, NULL, 16), 8);
    }
}

/* `digits` is what stands in square brackets: the bits from `first` on. */
static void check_bits(const bit_writer *out, uint32_t first, const char *digits) {
    for (const char *digit = digits; *digit && *digit != ']'; digit++) {
        if (*digit != ' ') {
            cr_assert_eq(*digit, '0' + (out->data[first / 8] >> first % 8 & 1), "[%s", digits);
            first++;
        }
    }
    cr_assert_eq(first, out->count, "[%s", digits);
}

static void read_line(char *line, bit_writer *out) {
    uint32_t first = out->count;
    char *rest, *digits = line;
    strsep(&digits, "[");
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        put_word(out, word);
    }
    if (digits) {
        check_bits(out, first, digits);
    }
}

/* An example runs to a blank line or the end of its block. `stated` gets the lines after "=". */
static void read_example(const char *name, bit_writer *listed, bit_writer *stated) {
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "\nexample %s\n", name);
    const char *at = strstr(pages, line);
    cr_assert(at, "the docs have no example %s", name);
    cr_assert(!strstr(at + 1, line), "the docs have example %s twice", name);
    for (at += strlen(line); *at != '\n' && *at != '`'; at = strchr(at, '\n') + 1) {
        snprintf(line, sizeof line, "%.*s", (int)strcspn(at, "#\n"), at);
        if (line[0] == '=') {
            read_line(line + 1, stated);
        } else {
            read_line(line, listed);
        }
    }
}

static bytes example(const char *name) {
    bit_writer listed = new_writer(), stated = new_writer();
    read_example(name, &listed, &stated);
    if (stated.count > 0) {
        assert_equal(name, finished(stated), finished(listed));
    }
    return finished(listed);
}

/* Compares an example with what an encoder wrote, and returns it for a decoder. */
static bytes check(const char *name, bytes real) {
    bytes written = example(name);
    assert_equal(name, written, real);
    return written;
}

static bit_reader check_writer(const char *name, bit_writer real) {
    return bit_reader_of(check(name, finished(real)));
}

static void assert_all_read(const bit_reader *in) {
    cr_assert(!in->failed && in->limit - in->count < 8);
}

/* ---- The game, as docs/protocol.md shows it ------------------------------------------------ */

static void repeat(tr_world *world, tr_player player, uint32_t message, const void *data) {
    tr_emit(world, message, tr_player_get(world, player)->entity, data);
}

static void run(tr_world *world) {
    (void)world;
}

/* clang-format off */
typedef struct runner { tr_vec3 position; float yaw; uint8_t ammo, health; } runner;
typedef struct controls { int8_t move[2]; bool jump; } controls;
typedef struct shout { uint8_t volume; } shout;

static const tr_field runner_fields[] = {
    TR_FIELD(runner, position, .step = 0.01f, .blend = TR_LERP),
    TR_FIELD(runner, yaw, .bits = 8, .blend = TR_ANGLE),
    TR_FIELD(runner, ammo, .audience = TR_OWNER),
    TR_FIELD(runner, health),
};
static const tr_field controls_fields[] = {TR_FIELD(controls, move), TR_FIELD(controls, jump)};
static const tr_field shout_fields[] = {TR_FIELD(shout, volume)};

static const tr_type types[] = {{.record = TR_RECORD(runner, runner_fields)}};
static const tr_event_type events[] = {{.record = TR_RECORD(shout, shout_fields)}};
static const tr_record messages[] = {TR_RECORD(shout, shout_fields)};

static const tr_game game = {
    .abi = TR_THIS_ABI, .name = "tag", .max_players = 2, .max_spectators = 1,
    .input = TR_RECORD(controls, controls_fields),
    TR_TYPES(types), TR_EVENTS(events), TR_MESSAGES(messages), .message = repeat, .tick = run,
};
/* clang-format on */

static const runner ann = {.position = {1, 0, -0.5f}, .yaw = -TR_PI / 2, .ammo = 6, .health = 100};
static const shout loud = {.volume = 9};
static schema *tables;

static void start(void) {
    char error[TR_ERROR_SIZE];
    append_file(pages, "docs/protocol.md");
    append_file(pages, "docs/transport.md");
    append_file(pages, "docs/formats.md");
    append_file(source, __FILE__);
    tables = schema_create(&game, (schema_rates){0}, error);
    cr_assert(tables, "%s", error);
    cr_assert(sodium_init() >= 0);
}

static void stop(void) {
    schema_destroy(tables);
}

TestSuite(examples, .init = start, .fini = stop);

Test(examples, the_game_shown_is_the_one_compiled_here) {
    const char *fence = "```c\n", *shown = strstr(pages, fence);
    cr_assert(shown);
    shown += strlen(fence);
    size_t size = strcspn(shown, "`");
    const char *here = memmem(source, strlen(source), shown, size);
    cr_assert(here && here == strstr(source, "typedef struct runner") && here[size] == '/');
}

Test(examples, none_is_left_unchecked) {
    for (const char *at = pages; (at = strstr(at + 1, "\nexample "));) {
        char name[WORD_SIZE], quoted[LINE_SIZE];
        cr_assert_eq(sscanf(at, " example %63s", name), 1);
        snprintf(quoted, sizeof quoted, "(\"%s\"", name);
        cr_assert(strstr(source, quoted), "no test reads example %s", name);
    }
}

/* ---- The parts of a payload ---------------------------------------------------------------- */

Test(examples, codes_are_as_written) {
    const struct {
        uint32_t value, order;
    } codes[] = {{0, 0}, {4, 0}, {9, 2}, {3, 0}, {0, 0}, {1, 0}, {1500, 0}};
    bit_writer out = new_writer();
    put_bits(&out, 6, 3);
    for (size_t i = 0; i < TR_COUNT(codes); i++) {
        put_code(&out, codes[i].value, codes[i].order);
    }
    bit_reader in = check_writer("codes", out);
    cr_assert_eq(get_bits(&in, 3), 6);
    for (size_t i = 0; i < TR_COUNT(codes); i++) {
        cr_assert_eq(get_code(&in, codes[i].order), codes[i].value);
    }
}

Test(examples, the_rosters_offsets_are_as_written) {
    const record *roster = &tables->types[tables->roster_type].record;
    const char *words = "roster's offsets are";
    char *at = strstr(pages, words);
    cr_assert(at);
    at += strlen(words);
    for (uint32_t i = 0; i < roster->field_count; i++) {
        cr_assert_eq(strtoul(at + 1, &at, 10), roster->fields[i].offset);
    }
    cr_assert_eq(*at, '.');
}

Test(examples, goodbye_is_as_written) {
    uint8_t payload[TR_PAYLOAD_MAX];
    goodbye got;
    bytes written = check("goodbye", (bytes){payload, goodbye_write(TR_KICKED, "Bye.", payload)});
    cr_assert(goodbye_read(written, &got) && got.reason == TR_KICKED);
    cr_assert_str_eq(got.text, "Bye.");
}

Test(examples, the_header_and_its_acks_are_as_written) {
    acks frames = {0};
    acks_add(&frames, 1000, 0);
    acks_add(&frames, 1002, 0);
    packet_header sent = {.number = 3,
                          .number_bits = SEQUENCE_BITS,
                          .ack = ack_of(&frames, 5 * MS_NS),
                          .acks_messages = true,
                          .messages_received = 27};
    bit_writer out = new_writer();
    header_write(&out, &sent, false);
    bit_reader in = check_writer("header-up", out);
    packet_header got = header_read(&in, false);
    cr_assert(got.number == 3 && got.messages_received == 27);
    cr_assert(got.ack.newest == 1002 && got.ack.earlier == 2 && got.ack.held_ms == 5);
    assert_all_read(&in);
}

Test(examples, a_chunk_is_as_written) {
    message_buffer buffer;
    bit_writer body = message_start(&buffer, MESSAGE_GAME), out = new_writer();
    game_message_write(&body, tables, 0, &loud);
    channel *box = calloc(1, sizeof *box + CHANNEL_SIZE);
    cr_assert(box);
    box->capacity = CHANNEL_SIZE;
    cr_assert(channel_add(box, message_finish(&body)));
    channel_write(box, &out, 0);
    free(box);

    bit_reader in = check_writer("chunk", out);
    chunk got = chunk_read(&in);
    bytes first;
    uint32_t received;
    cr_assert(chunk_next(&got, 0, &first, &received) && received == 4);
    assert_equal("of a message", first, message_finish(&body));
}

static void check_lanes(const char *name, sight level, const uint32_t *lanes, baseline from) {
    const record *of = &tables->types[0].record;
    uint32_t count = of->lanes_seen[level], got[LANES_MAX];
    bit_writer out = new_writer();
    delta_write(&out, of, count, lanes, &from);
    bit_reader in = check_writer(name, out);
    delta_read(&in, of, count, got, &from);
    cr_assert_arr_eq(got, lanes, count * sizeof *lanes);
    assert_all_read(&in);
}

Test(examples, lanes_are_as_written) {
    uint32_t lanes[LANES_MAX];
    lanes_pack(&tables->types[0].record, &ann, lanes);
    check_lanes("lanes", SIGHT_OWNER, lanes, (baseline){0});
}

/* The numbers after the frame in a row of the table of baselines. */
static void read_row(const char *label, uint64_t frame, uint32_t *lanes) {
    char *at = strstr(pages, label);
    cr_assert(at, "the docs have no row %s", label);
    cr_assert_eq(strtoull(at + strlen(label), &at, 10), frame);
    for (uint32_t i = 0; i < tables->types[0].record.lanes_seen[SIGHT_ALL]; i++) {
        lanes[i] = (uint32_t)strtol(at + strlen(" |"), &at, 10);
    }
}

Test(examples, deltas_against_each_number_of_baselines_are_as_written) {
    enum { FRAME = 2014, AGE = 6, SPACING = 2 };
    uint32_t a[LANES_MAX], b[LANES_MAX], c[LANES_MAX], now[LANES_MAX];
    read_row("| to send |", FRAME, now);
    read_row("| `a` |", FRAME - AGE, a);
    read_row("| `b` |", FRAME - AGE - SPACING, b);
    read_row("| `c` |", FRAME - AGE - 2 * SPACING, c);
    baseline from = {.count = 1, .age = AGE, .spacing = SPACING, .lanes = {a, b, c}};
    check_lanes("one-baseline", SIGHT_ALL, now, from);
    from.count = 2;
    check_lanes("two-baselines", SIGHT_ALL, now, from);
    from.count = 3;
    check_lanes("three-baselines", SIGHT_ALL, now, from);
}

static const controls walking = {.move = {1, -1}}, jumping = {.move = {1, -1}, .jump = true};

/* Only a client that is playing writes the count and the number. A room reads them below. */
Test(examples, inputs_are_as_written) {
    void *ring = calloc(INPUT_BUFFER, input_size(tables));
    cr_assert(ring);
    input *newer = input_at(tables, ring, 0), *older = input_at(tables, ring, 1);
    *newer = (input){.lag = 1408, .missing = 1 << VIEW_AHEAD};
    *older = (input){.lag = 1392, .missing = 1 << (VIEW_AHEAD - 1)};
    lanes_pack(&tables->input, &jumping, newer->lanes);
    lanes_pack(&tables->input, &walking, older->lanes);
    bit_writer out = new_writer();
    put_code(&out, 2, 1);
    put_bits(&out, 1007, TICK_BITS);
    uint32_t front = out.count;
    input_write(&out, tables, newer, NULL);
    input_write(&out, tables, older, newer);

    bit_reader in = check_writer("inputs", out);
    skip_bits(&in, front);
    input_read(&in, tables, input_at(tables, ring, 2), NULL);
    input_read(&in, tables, input_at(tables, ring, 3), input_at(tables, ring, 2));
    cr_assert_arr_eq(input_at(tables, ring, 2), newer, 2 * input_size(tables));
    assert_all_read(&in);
    free(ring);
}

Test(examples, an_event_is_as_written) {
    wire_event sent = {.tick = 1003, .source = entity_handle(1, 0, 0)}, got;
    shout data;
    bit_writer out = new_writer();
    event_write(&out, tables, &sent, &loud);
    bit_reader in = check_writer("event", out);
    event_read(&in, tables, sent.tick + 1, &got, &data);
    cr_assert(got.tick == sent.tick && got.source == sent.source && data.volume == loud.volume);
    assert_all_read(&in);
}

/* ---- A whole exchange, with a real room and a real client ---------------------------------- */

typedef struct exchange {
    void *memory;
    room *room;
    tr_world *world;
    tr_entity own;
    tr_client *client;
    runner seen; /* Ann, as her client last decoded her */
} exchange;

static void see(void *context, uint64_t frame, const uint32_t *sample, uint32_t lanes) {
    (void)frame;
    exchange *e = context;
    if (sample[SAMPLE_HANDLE] == e->own) {
        lanes_unpack(&tables->types[0].record, sample + SAMPLE_LANES, lanes, &e->seen);
    }
}

/* Up to tick 999, with Ann seated. */
static void open_exchange(exchange *e) {
    char error[TR_ERROR_SIZE];
    *e = (exchange){.memory = memory_make(room_memory_size(tables))};
    match_identity identity = {.seed = 42, .name = "den"};
    e->room = room_create(tables, 0, &identity, 999, e->memory, NULL, error);
    cr_assert(e->room, "%s", error);
    tr_reason reason;
    cr_assert_eq(room_join(e->room, &(room_joiner){.id = 1, .name = "Ann"}, &reason, error), 0);
    e->world = room_match(e->room)->world;
    e->own = tr_player_get(e->world, 0)->entity;
    *(runner *)tr_edit(e->world, e->own, 0) = ann;
    tr_spawn(e->world, 0, TR_NOBODY);

    tr_client_config config = {.size = sizeof config, .game = &game};
    e->client = tr_client_create(&config, error);
    cr_assert(e->client, "%s", error);
    client_set_probe(e->client, &(client_probe){.context = e, .sample = see});
}

static void close_exchange(exchange *e) {
    tr_client_destroy(e->client);
    room_destroy(e->room);
    memory_free(e->memory);
}

static uint64_t tick_ns(uint64_t tick) {
    return tick * SECOND_NS / tables->game.tick_hz;
}

/* Runs a tick that leaves Ann at `x`, and returns her payload. */
static bytes step_to(exchange *e, float x) {
    uint8_t *payload = new_writer().data;
    ((runner *)tr_edit(e->world, e->own, 0))->position.x = x;
    cr_assert(room_step(e->room, tick_ns(tr_tick(e->world) + 1)));
    return (bytes){payload, room_payload(e->room, 0, payload)};
}

static void hear(exchange *e, bytes payload) {
    tr_client_receive(e->client, payload.data, payload.size, tick_ns(tr_tick(e->world)));
}

static bool applied(const exchange *e, const controls *expected) {
    controls got;
    lanes_unpack(&tables->input, world_input(e->world, 0), tables->input.lane_count, &got);
    return memcmp(&got, expected, sizeof got) == 0;
}

Test(examples, a_room_and_a_client_have_the_exchange_as_written) {
    exchange e;
    open_exchange(&e);
    uint8_t payload[TR_PAYLOAD_MAX];
    bytes greeting = check("hello", (bytes){payload, tr_client_update(e.client, 0, payload)});
    cr_assert(room_receive(e.room, 0, greeting, tick_ns(999)));

    bytes first = check("first-down", step_to(&e, 1)), welcomed = example("welcome");
    cr_assert(memmem(first.data, first.size, welcomed.data, welcomed.size));
    hear(&e, first);
    cr_assert_str_eq(tr_client_get_status(e.client)->room, "den");
    cr_assert(e.seen.position.z == ann.position.z && e.seen.ammo == ann.ammo);

    step_to(&e, 1.1f);
    hear(&e, step_to(&e, 1.2f));
    step_to(&e, 1.3f);
    cr_assert(room_receive(e.room, 0, example("up"), tick_ns(1004) - 4 * MS_NS));
    hear(&e, check("next-down", step_to(&e, 1.43f)));
    cr_assert_eq(e.seen.position.x, 1.43f);
    const tr_notice *heard = tr_client_notice(e.client);
    cr_assert(heard && heard->tick == 1003 && heard->source == e.own);
    cr_assert_eq(((const shout *)heard->data)->volume, loud.volume);

    step_to(&e, 0);
    cr_assert(applied(&e, &(controls){0}));
    step_to(&e, 0);
    cr_assert(tr_tick(e.world) == 1006 && applied(&e, &walking));
    step_to(&e, 0);
    cr_assert(applied(&e, &jumping));
    close_exchange(&e);
}

Test(examples, a_step_entry_is_as_written) {
    exchange e;
    open_exchange(&e);
    uint32_t lanes[INPUT_LANES_MAX];
    writer body = {.data = new_writer().data, .capacity = TR_PAYLOAD_MAX};
    lanes_pack(&tables->input, &walking, lanes);
    inputs_write(&body, e.world, 0, lanes);
    inputs_write(&body, e.world, 1, world_input(e.world, 1));

    reader log = reader_of(example("step"));
    entry got;
    cr_assert(entry_read(&log, &got) && got.kind == ENTRY_STEP && reader_left(&log) == 0);
    assert_equal("of a step's body", got.body, (bytes){body.data, body.size});
    cr_assert(inputs_read(got.body, e.world) && applied(&e, &walking));
    close_exchange(&e);
}

/* ---- Transports ---------------------------------------------------------------------------- */

enum { PROTOCOL_ID = 7, SEQUENCE = 1000 };

static const route offered = {.id = 0xa1b2c3, .hint = 2};

Test(examples, user_data_is_as_written) {
    token_user user = {.name = "Ann", .room = "den", .team = 2, .data = {42}}, got;
    uint8_t data[TOKEN_USER_SIZE];
    token_user_write(&user, data);
    cr_assert(token_user_read(check("user-data", (bytes){data, sizeof data}).data, &got));
    cr_assert_arr_eq(&got, &user, sizeof user);
}

static cipher example_cipher(void) {
    uint8_t key[KEY_SIZE];
    for (size_t i = 0; i < KEY_SIZE; i++) {
        key[i] = (uint8_t)i;
    }
    cipher made;
    cipher_init(&made, PROTOCOL_ID, key, true);
    return made;
}

static bytes seal(const cipher *with, packet_type type, uint64_t sequence, bytes body) {
    uint8_t *data = new_writer().data;
    return (bytes){data, packet_seal(with, type, false, sequence, body, data)};
}

static bytes open_payload(const cipher *with, bytes data) {
    packet header;
    bytes body;
    route_strip(&data);
    cr_assert(packet_peek(data, &header) && header.type == PACKET_PAYLOAD);
    cr_assert(packet_open(with, &header, new_writer().data, &body));
    return body;
}

Test(examples, a_sealed_packet_is_as_written) {
    cipher up = example_cipher();
    bytes written = check("sealed", seal(&up, PACKET_PAYLOAD, SEQUENCE, example("ask")));
    check("ask", open_payload(&up, written));

    bytes cover = example("associated-data"), nonce = example("nonce");
    packet header;
    uint8_t plain[PACKET_BODY_MAX];
    cr_assert(packet_peek(written, &header));
    cr_assert_eq(nonce.size, crypto_aead_chacha20poly1305_IETF_NPUBBYTES);
    cr_assert(crypto_aead_chacha20poly1305_ietf_decrypt(plain, NULL, NULL, header.sealed.data,
                                                        header.sealed.size, cover.data, cover.size,
                                                        nonce.data, up.key) == 0);
}

Test(examples, a_packet_sealed_with_aes_is_as_written) {
    cipher up = example_cipher();
    if (!up.has_aes) {
        cr_skip_test("libsodium has no AES-256-GCM on this processor");
    }
    uint8_t data[TR_DATAGRAM_MAX];
    route_write(offered, data);
    size_t size = ROUTE_SIZE + packet_seal(&up, PACKET_PAYLOAD, true, SEQUENCE + 1, example("ask"),
                                           data + ROUTE_SIZE);
    bytes written = check("sealed-aes", (bytes){data, size}), derived = example("aes-key");
    check("ask", open_payload(&up, written));
    cr_assert_eq(derived.size, KEY_SIZE);
    aes_prepare(&up.aes, derived.data);
    check("ask", open_payload(&up, written));
}

Test(examples, the_server_reads_and_writes_signals_as_written) {
    peer_record kept = {0};
    peer link;
    peer_init(&link, &kept, offered, PROTOCOL_ID, false);
    address_pair home = {0}, away = {.peer.port = 1};
    uint8_t plain[PACKET_BODY_MAX], signal[SIGNAL_PROBE_SIZE];
    bytes body;
    peer_receive(&link, seal(&link.up, PACKET_PAYLOAD, 0, example("ask")), &home, NULL, plain,
                 &body);
    cr_assert(peer_has_signal(&link));
    check("route", (bytes){signal, peer_signal(&link, signal)});

    peer_receive(&link, seal(&link.up, PACKET_PAYLOAD, 1, example("hello")), &away, NULL, plain,
                 &body);
    link.probe = 0x8877665544332211; /* in place of the random one */
    check("probe", (bytes){signal, peer_signal(&link, signal)});
    peer_receive(&link, seal(&link.up, PACKET_PAYLOAD, 2, example("echo")), &away, NULL, plain,
                 &body);
    cr_assert(!peer_has_signal(&link) && address_equal(&kept.path.peer, &away.peer));
}

static void arrive(visitor *who, bytes packet, uint64_t now_ns) {
    tr_link_receive(who->link, packet.data, packet.size, now_ns);
}

/* A client to which the test plays the server. Its handshake is over. */
static visitor *connect_client(cluster *net, bool follows_moves) {
    uint8_t token[TR_TOKEN_SIZE], zeros[PACKET_CHALLENGE_SIZE] = {0};
    cluster_token(net, (token_order){.id = 1}, token);
    visitor *who = cluster_visit(net, token);
    if (follows_moves) {
        tr_link_follow_moves(who->link);
    }
    arrive(who,
           seal(&who->down, PACKET_CHALLENGE, SEQUENCE_HANDSHAKE, (bytes){zeros, sizeof zeros}),
           net->time.now_ns);
    arrive(who, seal(&who->down, PACKET_KEEP_ALIVE, 0, (bytes){zeros, PACKET_KEEP_ALIVE_SIZE}),
           net->time.now_ns);
    return who;
}

Test(examples, a_client_reads_and_writes_signals_as_written) {
    cluster *net = cluster_create((cluster_options){0});
    visitor *who = connect_client(net, false);
    uint8_t data[TR_DATAGRAM_MAX];
    uint64_t now_ns = net->time.now_ns;
    check("ask", open_payload(&who->up, (bytes){data, tr_link_update(who->link, now_ns, data)}));
    arrive(who, seal(&who->down, PACKET_PAYLOAD, 1, example("route")), now_ns);
    arrive(who, seal(&who->down, PACKET_PAYLOAD, 2, example("probe")), now_ns);
    check("echo", open_payload(&who->up, (bytes){data, tr_link_update(who->link, now_ns, data)}));
    check("prefix", (bytes){data, ROUTE_SIZE});
    cluster_destroy(net);
}

Test(examples, a_client_follows_a_redirect_as_written) {
    cluster *net = cluster_create((cluster_options){0});
    visitor *who = connect_client(net, true);
    uint8_t data[TR_DATAGRAM_MAX];
    uint64_t now_ns = net->time.now_ns;
    cipher up, down;
    cipher_init(&up, CLUSTER_PROTOCOL, (uint8_t[KEY_SIZE]){0xaa}, false);
    cipher_init(&down, CLUSTER_PROTOCOL, (uint8_t[KEY_SIZE]){0xbb}, false);
    check("ask-to-follow",
          open_payload(&who->up, (bytes){data, tr_link_update(who->link, now_ns, data)}));
    arrive(who, seal(&who->down, PACKET_PAYLOAD, 1, example("redirect")), now_ns);
    arrive(who, seal(&down, PACKET_PAYLOAD, 0, example("probe")), now_ns);
    tr_link_update(who->link, now_ns, data); /* the two disconnects */
    tr_link_update(who->link, now_ns, data);
    bytes sent = {data, tr_link_update(who->link, now_ns, data)};
    check("echo", open_payload(&up, sent));
    route taken = route_strip(&sent);
    cr_assert(taken.id == offered.id && taken.hint == UINT8_MAX);
    cr_assert_str_eq(tr_link_get_status(who->link)->server, "10.0.0.2:7777");
    cluster_destroy(net);
}

/* test/system/redirects.test.js gives this one to the SDK. */
Test(examples, a_redirect_on_a_stream_is_as_written) {
    writer out = {.data = new_writer().data, .capacity = TR_PAYLOAD_MAX};
    bytes resume = example("resume"), url = text_bytes("ws://b/v1/play");
    write_uint(&out, SIGNAL_REDIRECT, 1);
    write_uint(&out, SIGNAL_FLAG_MOVED, 1);
    write_bytes(&out, resume.data, SIGNAL_RESUME_SIZE);
    write_bytes(&out, url.data, url.size);
    check("redirect-stream", (bytes){out.data, out.size});
}

/* The id and the secret are random, so the example's take the place of the server's. */
Test(examples, a_websocket_resumes_as_written) {
    enum { ID_AT = 1, SECRET_AT = ID_AT + sizeof(uint32_t), FIRST_SECRET_BYTE = 0xf0 };
    cluster *net = cluster_create((cluster_options){0});
    uint8_t token[TR_TOKEN_SIZE], signal[TR_PAYLOAD_MAX];
    cluster_token(net, (token_order){.id = 1}, token);
    visitor *who = cluster_browse(net, token);
    cr_assert(cluster_await(net, who, TR_PLAYING, 200));
    cr_assert_arr_eq(who->resume + ID_AT, &who->connection, sizeof(uint32_t));
    memcpy(signal, who->resume, who->resume_size);
    memcpy(signal + ID_AT, &offered.id, sizeof(uint32_t));
    for (size_t i = 0; i < SIGNAL_SECRET_SIZE; i++) {
        signal[SECRET_AT + i] = (uint8_t)(FIRST_SECRET_BYTE + i);
    }
    bytes written = check("resume", (bytes){signal, who->resume_size});

    memcpy(signal + ID_AT, who->resume + ID_AT, written.size - ID_AT);
    cluster_cut_stream(net, who);
    cluster_open_stream(net, who, (bytes){signal, written.size});
    visitor_tell(who, MINER_EARN, 4);
    cluster_run(net, 500);
    cr_assert_eq(visitor_self(net, who).coins, 4);
    cluster_destroy(net);
}
