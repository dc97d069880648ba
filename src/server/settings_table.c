#include "server/settings_table.h"

#include <stddef.h>

#define AT(field) offsetof(settings, field)

/* clang-format off */
const setting settings_table[] = {
    {"game", "NAME|FILE.so", &setting_game, AT(game), "arena",
     "a bundled game, or your module"},
    {"option", "KEY=VALUE", &setting_option, AT(options), NULL,
     "one of the game's own settings; repeatable"},
    {"hz", "N", &setting_number, AT(hz), NULL,
     "ticks a second (the game's)", 10, 128},
    {"snapshot-hz", "N", &setting_number, AT(snapshot_hz), NULL,
     "snapshots a second (the game's)", 10, 128},
    {"bind", "ADDR", &setting_hosts, AT(bind), "127.0.0.1",
     "where to listen for players; repeatable"},
    {"port", "N", &setting_number, AT(port), "7777",
     "UDP for play, TCP for the page; 0 picks one", 0, 65535},
    {"public-address", "HOST:PORT", &setting_endpoints, AT(public_address), NULL,
     "what tokens name; repeatable (the bound address)"},
    {"public-url", "URL", &setting_url, AT(public_url), NULL,
     "where browsers find this host, if behind a proxy"},
    {"protocol-id", "N", &setting_number, AT(protocol_id), NULL,
     "netcode's protocol id (0x7469636b72696e67)", 0, UINT64_MAX},
    {"workers", "N", &setting_number, AT(workers), NULL,
     "threads that run rooms (one per CPU)", 1, SETTINGS_WORKERS_MAX},
    {"cpus", "LIST", &setting_cpus, AT(cpus), NULL,
     "CPUs for the workers, as in 2-5,8 (all allowed)"},
    {"max-players", "N", &setting_number, AT(max_players), NULL,
     "on the whole server (1,024 per worker)", 1, 1000000},
    {"key-file", "FILE", &setting_path, AT(key_file), NULL,
     "the key that seals tokens (made in the data directory)"},
    {"guests", NULL, &setting_switch, AT(guests), NULL,
     "give anyone a token (only on loopback with no key file)"},
    {"token-rate", "N", &setting_number, AT(token_rate), "120",
     "tokens, and WebSockets, a minute per address", 1, 1000000},
    {"origin", "URL", &setting_origins, AT(origins), NULL,
     "another site whose pages may join, or *; repeatable"},
    {"proxy", "ADDR", &setting_hosts, AT(proxies), "127.0.0.1,::1",
     "whose X-Forwarded-For to trust; repeatable"},
    {"admin", "ADDR:PORT|off", &setting_listener, AT(admin), "127.0.0.1:9777",
     "dashboard, metrics and admin routes"},
    {"admin-host", "NAME", &setting_names, AT(admin_hosts), NULL,
     "a DNS name that the admin port answers to; repeatable"},
    {"admin-token-file", "FILE", &setting_path, AT(admin_token_file), NULL,
     "the admin bearer token (made in the data directory)"},
    {"data-dir", "DIR", &setting_path, AT(data_dir), NULL,
     "database and recordings (XDG state directory)"},
    {"run-dir", "DIR", &setting_path, AT(run_dir), NULL,
     "live state, on tmpfs (XDG runtime directory)"},
    {"store", "URL", &setting_store, AT(store), NULL,
     "postgresql://... (SQLite in the data directory)"},
    {"save-interval", "SECONDS", &setting_number, AT(save_interval_s), "30",
     "between saves of a player's profile", 1, 86400},
    {"record", NULL, &setting_switch, AT(record), "on",
     "record every match"},
    {"record-limit", "MB", &setting_number, AT(record_limit_mb), "1024",
     "beyond this the oldest recordings go", 1, 100000000},
    {"debug", NULL, &setting_switch, AT(debug), "off",
     "no timeouts, so that a breakpoint drops nobody"},
    {NULL},
};
/* clang-format on */

_Static_assert(TR_COUNT(settings_table) <= SETTINGS_MAX, "the loader has room for every setting");

void settings_help(FILE *out) {
    fputs("Usage: tickring serve [FLAGS]\n\n"
          "Run the server. With no flags it serves arena to guests on loopback.\n\nFlags:\n",
          out);
    for (const setting *entry = settings_table; entry->name; entry++) {
        char flag[64];
        snprintf(flag, sizeof flag, "--%s%s%s", entry->name, entry->argument ? " " : "",
                 entry->argument ? entry->argument : "[=off]");
        fprintf(out, entry->initial ? "  %-27s %s (%s)\n" : "  %-27s %s\n", flag, entry->help,
                entry->initial);
    }
    fputs("  --config FILE               an INI file with the same names\n"
          "  --check                     validate, print the effective settings and exit\n"
          "\nDefaults are in brackets. Each setting is also a variable, as in TICKRING_DATA_DIR.\n"
          "Flags beat variables, which beat the file.\n",
          out);
}

void settings_print(const settings *effective, FILE *out) {
    for (const setting *entry = settings_table; entry->name; entry++) {
        /* Naming a key file stops it being made, so a generated one must stay a comment. */
        bool generated =
            (entry->offset == AT(key_file) && !effective->key_file_given) ||
            (entry->offset == AT(admin_token_file) && !effective->admin_token_file_given);
        fputs(generated ? "; " : "", out);
        entry->kind->print(entry, (const char *)effective + entry->offset, out);
    }
}
