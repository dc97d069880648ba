/* The server's settings. One table drives the flags, the TICKRING_* variables, the INI file, --help
 * and --check. Flags beat variables, which beat the file. */
#pragma once

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "server/resolver.h"

enum { SETTINGS_LIST_MAX = 64, SETTINGS_ITEM_SIZE = 256, SETTINGS_ADDRESSES_MAX = 8 };
enum { SETTINGS_WORKERS_MAX = 128 };

typedef struct settings_list {
    uint32_t count;
    char items[SETTINGS_LIST_MAX][SETTINGS_ITEM_SIZE];
} settings_list;

typedef struct settings_host {
    char text[HOST_NAME_SIZE];
    bool is_name; /* and not an IP address */
    uint16_t port;
} settings_host;

typedef struct settings_addresses {
    uint32_t host_count;
    settings_host hosts[SETTINGS_ADDRESSES_MAX]; /* as given */
    /* The rest is settings_resolve's. */
    uint32_t unresolved; /* names among the hosts, which `items` lacks */
    uint32_t count;
    struct sockaddr_storage items[SETTINGS_ADDRESSES_MAX];
} settings_addresses;

typedef enum settings_pin { PIN_OFF, PIN_ON, PIN_AUTO } settings_pin;

/* Holds no pointer, so it may be copied. About 100 KB. */
typedef struct settings {
    char game[PATH_MAX];      /* a bundled game's name, or a module's path */
    settings_list options;    /* "key=value", each key once and in lower case */
    settings_list assets;     /* "name=file", likewise */
    uint64_t hz, snapshot_hz; /* 0: the game's */

    settings_addresses bind;           /* at least one, each with `port` in it */
    uint64_t port;                     /* 0: any free one */
    settings_addresses public_address; /* none: the bound ones */
    uint64_t protocol_id;

    cpu_set_t cpus;                /* never empty, and within what the process is allowed */
    settings_pin pin;              /* never PIN_AUTO, once loaded */
    uint64_t workers, max_players; /* never 0; max_players is for the whole server */
    uint64_t max_load_percent, max_memory_mb, rooms_per_address;
    bool debug, supervise, watch, balance;
    uint64_t move_on_stop_s;

    char key_file[PATH_MAX];
    bool key_file_given; /* otherwise it is in data_dir, and is made if it is missing */
    bool guests, guest_spectators, room_list;
    bool guests_if_loopback; /* `guests` was left to follow `bind` */
    bool binds_loopback;
    uint64_t token_rate; /* guest tokens and WebSockets a minute, from one address */
    settings_list origins;
    char xdp[PATH_MAX];        /* a network device; may be empty */
    char public_url[PATH_MAX]; /* where browsers find this host; may be empty */
    settings_addresses proxies;

    settings_addresses admin; /* none: off */
    settings_list admin_hosts;
    char admin_token_file[PATH_MAX];
    bool admin_token_file_given;

    char data_dir[PATH_MAX], run_dir[PATH_MAX]; /* never empty, and not yet made */
    char store[PATH_MAX];                       /* empty: SQLite in data_dir */
    uint64_t save_interval_s;
    uint64_t outbox_days;
    bool record;
    uint64_t record_limit_mb;

    char config[PATH_MAX];
    bool check, help; /* after `help`, nothing else has been read */
} settings;

/* Reads the flags in argv[1..], the environment and the file, and works out every default. A
 * failure is wrong usage. Host names are left unresolved. Only one thread may call it at a time. */
bool settings_load(settings *out, int argc, char *const argv[], char error[TR_ERROR_SIZE]);

/* False if the name has no address. */
typedef bool settings_finder(void *context, const char *name, host_addresses *found);
/* Works out the addresses, and what follows from them, anew. `find` may be NULL. Fails if a public
 * address is no use to a player. */
bool settings_resolve(settings *self, settings_finder *find, void *context,
                      char error[TR_ERROR_SIZE]);
/* On failure `allowed` completes the sentence "it must be ...". */
bool settings_add_host(settings_addresses *list, bytes host, uint16_t port,
                       char allowed[TR_ERROR_SIZE]);

/* The flags, for --help. */
void settings_help(FILE *out);
/* The effective settings as an INI file, without secrets, for --check. */
void settings_print(const settings *effective, FILE *out);

/* "192.0.2.1:7777" or "[::1]:7777", or the address alone. */
void settings_address_text(const struct sockaddr_storage *address, bool with_port,
                           char text[SETTINGS_ITEM_SIZE]);

struct service_config;
/* Fills in the fields that follow from the settings, which it borrows. */
void settings_http(const settings *from, struct service_config *config);

#define SETTINGS_PROTOCOL_ID UINT64_C(0x7469636b72696e67) /* the default: "tickring" */
