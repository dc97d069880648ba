#include "server/settings_table.h"

#include <stddef.h>

#include "server/flags.h"

#define AT(field) .offset = offsetof(settings, field)

/* clang-format off */
const setting settings_table[] = {
    {"game", "NAME|FILE.so", "a bundled game, or your module",
     AT(game), .kind = &setting_game, .initial = "arena"},
    {"option", "KEY=VALUE", "one of the game's own settings; repeatable",
     AT(options), .kind = &setting_option},
    {"asset", "NAME=FILE", "a file for one of the game's assets; repeatable (the game's own)",
     AT(assets), .kind = &setting_option},
    {"hz", "N", "ticks a second (the game's)",
     AT(hz), .kind = &setting_number, .min = 10, .max = 128},
    {"snapshot-hz", "N", "snapshots a second (the game's)",
     AT(snapshot_hz), .kind = &setting_number, .min = 10, .max = 128},
    {"bind", "ADDR", "where to listen for players; repeatable",
     AT(bind), .kind = &setting_hosts, .initial = "127.0.0.1"},
    {"port", "N", "UDP for play, TCP for the page; 0 picks one",
     AT(port), .kind = &setting_number, .initial = "7777", .max = 65535},
    {"public-address", "HOST:PORT", "what tokens name; repeatable (the bound address)",
     AT(public_address), .kind = &setting_public},
    {"public-url", "URL", "where browsers find this host, if behind a proxy",
     AT(public_url), .kind = &setting_url},
    {"protocol-id", "N", "netcode's protocol id (0x7469636b72696e67)",
     AT(protocol_id), .kind = &setting_number, .max = UINT64_MAX},
    {"workers", "N", "threads that run rooms (one per CPU, within its quota)",
     AT(workers), .kind = &setting_number, .min = 1, .max = SETTINGS_WORKERS_MAX},
    {"cpus", "LIST", "CPUs for the workers, as in 2-5,8 (all allowed)",
     AT(cpus), .kind = &setting_cpus},
    {"pin", "auto|on|off", "keep each worker on one CPU; auto: given --cpus, or filling them",
     AT(pin), .kind = &setting_pin, .initial = "auto"},
    {"xdp", "DEVICE", "carry connected players' datagrams over AF_XDP on it (off)",
     AT(xdp), .kind = &setting_device},
    {"max-players", "N", "on the whole server (1,024 per worker)",
     AT(max_players), .kind = &setting_number, .min = 1, .max = 1000000},
    {"max-load", "PERCENT", "a worker this busy takes nobody new; 0 for no limit",
     AT(max_load_percent), .kind = &setting_number, .initial = "85", .max = 100},
    {"balance", NULL, "move rooms from a busy worker to an idle one",
     AT(balance), .kind = &setting_switch, .initial = "on"},
    {"move-on-stop", "SECONDS", "on SIGTERM, first move rooms to other hosts for up to this long",
     AT(move_on_stop_s), .kind = &setting_number, .initial = "0", .max = 86400},
    {"max-memory", "MB", "beyond this no room is opened (3/4 of what there is)",
     AT(max_memory_mb), .kind = &setting_number, .min = 1, .max = 100000000},
    {"key-file", "FILE", "the key that seals tokens (made in the data directory)",
     AT(key_file), .kind = &setting_path},
    {"guests", NULL, "give anyone a token (only on loopback with no key file)",
     AT(guests), .kind = &setting_switch},
    {"guest-spectators", NULL, "let guests watch rooms that are not exclusive",
     AT(guest_spectators), .kind = &setting_switch, .initial = "on"},
    {"guest-rooms", "N", "that one address's guests may open by name; 0 for any",
     AT(rooms_per_address), .kind = &setting_number, .initial = "8", .max = 1000000},
    {"room-list", NULL, "let anyone list the rooms that are open to all",
     AT(room_list), .kind = &setting_switch, .initial = "on"},
    {"token-rate", "N", "tokens, and WebSockets, a minute per address",
     AT(token_rate), .kind = &setting_number, .initial = "120", .min = 1, .max = 1000000},
    {"origin", "URL", "another site whose pages may join, or *; repeatable",
     AT(origins), .kind = &setting_origins},
    {"proxy", "ADDR", "whose X-Forwarded-For to trust; repeatable",
     AT(proxies), .kind = &setting_hosts, .initial = "127.0.0.1,::1"},
    {"admin", "ADDR:PORT|off", "dashboard, metrics and admin routes",
     AT(admin), .kind = &setting_listener, .initial = "127.0.0.1:9777"},
    {"admin-host", "NAME", "a DNS name that the admin port answers to; repeatable",
     AT(admin_hosts), .kind = &setting_names},
    {"admin-token-file", "FILE", "the admin bearer token (made in the data directory)",
     AT(admin_token_file), .kind = &setting_path},
    {"data-dir", "DIR", "database and recordings (XDG state directory)",
     AT(data_dir), .kind = &setting_path},
    {"run-dir", "DIR", "live state, on tmpfs (XDG runtime directory)",
     AT(run_dir), .kind = &setting_path},
    {"store", "URL", "postgresql://... (SQLite in the data directory)",
     AT(store), .kind = &setting_store},
    {"save-interval", "SECONDS", "between saves of a player's profile",
     AT(save_interval_s), .kind = &setting_number, .initial = "30", .min = 1, .max = 86400},
    {"outbox-days", "DAYS", "for which the game's posts and the backend's keys are kept",
     AT(outbox_days), .kind = &setting_number, .initial = "7", .min = 1, .max = 3650},
    {"record", NULL, "record every match",
     AT(record), .kind = &setting_switch, .initial = "on"},
    {"record-limit", "MB", "beyond this the oldest recordings go",
     AT(record_limit_mb), .kind = &setting_number, .initial = "1024", .min = 1, .max = 100000000},
    {"supervise", NULL, "start the server again if it crashes; for containers",
     AT(supervise), .kind = &setting_switch, .initial = "off"},
    {"watch", NULL, "for development: take up the game and its assets when they change",
     AT(watch), .kind = &setting_switch, .initial = "off"},
    {"debug", NULL, "no timeouts, so that a breakpoint drops nobody",
     AT(debug), .kind = &setting_switch, .initial = "off"},
    {NULL},
};
/* clang-format on */

_Static_assert(TR_COUNT(settings_table) <= SETTINGS_MAX, "the loader has room for every setting");

void settings_help(FILE *out) {
    fputs("Usage: tickring serve [FLAGS]\n\n"
          "Run the server. With no flags it serves arena to guests on loopback.\n\nFlags:\n",
          out);
    for (const setting *entry = settings_table; entry->name; entry++) {
        char usage[FLAGS_USAGE_SIZE];
        snprintf(usage, sizeof usage, entry->value ? "--%s %s" : "--%s[=off]", entry->name,
                 entry->value);
        flags_print_help(out, usage, entry->help, entry->initial);
    }
    flags_print_help(out, "--config FILE", "an INI file with the same names", NULL);
    flags_print_help(out, "--check", "validate, print the effective settings and exit", NULL);
    fputs("\nDefaults are in brackets. Each setting is also a variable, as in TICKRING_DATA_DIR.\n"
          "Flags beat variables, which beat the file.\n",
          out);
}

void settings_print(const settings *effective, FILE *out) {
    for (const setting *entry = settings_table; entry->name; entry++) {
        /* Naming a key file stops it being made, so a generated one must stay a comment. */
        bool generated =
            (entry->offset == offsetof(settings, key_file) && !effective->key_file_given) ||
            (entry->offset == offsetof(settings, admin_token_file) &&
             !effective->admin_token_file_given);
        fputs(generated ? "; " : "", out);
        entry->kind->print(entry, (const char *)effective + entry->offset, out);
    }
}
