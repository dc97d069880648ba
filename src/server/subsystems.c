#include "server/subsystems.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/files.h"
#include "server/keyfile.h"
#include "server/names.h"

/* For the kernel to let go of the last server's hold on the device. */
enum { XDP_PATIENCE_MS = 500, XDP_RESUMING_MS = 3000 };
enum { STORE_CLOSING_MS = 5000, STORE_HANDING_MS = 100, RECORDER_HANDING_MS = 50 };
enum { RECORDER_CLOSING_MS = 2000 };

static uint16_t port_of(const subsystems *self) {
    return self->sockets.listeners[0].at.port;
}

static bool open_sockets(subsystems *self, handover *before, char error[TR_ERROR_SIZE]) {
    const settings *given = &self->setup->settings;
    /* Each browser takes a descriptor, and the soft limit is only there for select(). */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    }
    char left[PATH_MAX];
    uint64_t load = given->max_players / given->workers * self->setup->schema->game.input_hz;
    sockets_config config = {
        .addresses = given->bind.items,
        .address_count = given->bind.count,
        .admin = given->admin.items,
        .admin_count = given->admin.count,
        .workers = (uint32_t)given->workers,
        .datagrams_per_second = (uint32_t)load,
        .resuming =
            setup_path(self->setup, given->run_dir, "", (uint16_t)given->port, left, error) &&
            recovery_needed(left),
        .inherited = &before->sockets,
        .log = self->log,
    };
    return sockets_open(&self->sockets, &config, error) &&
           setup_path(self->setup, given->run_dir, "", port_of(self), self->live_directory, error);
}

static bool open_data(subsystems *self, char error[TR_ERROR_SIZE]) {
    setup *setup = self->setup;
    const settings *given = &setup->settings;
    bool wants_token = given->admin.count > 0 && !given->admin_token_file_given;
    char *path = self->spent_file;
    if (!files_make_directory(given->data_dir, error) ||
        (!given->key_file_given && !keyfile_ensure(given->key_file, setup->key, error)) ||
        (wants_token && !keyfile_ensure(given->admin_token_file, setup->admin_token, error)) ||
        !setup_path(setup, given->data_dir, "spent-", port_of(self), path, error)) {
        return false;
    }
    self->config.lobby.spent = files_map(AT_FDCWD, path, 0, LOBBY_SPENT_SIZE);
    return self->config.lobby.spent || fail(error, "cannot open %s: %s", path, strerror(errno));
}

static bool open_agones(subsystems *self, char error[TR_ERROR_SIZE]) {
    const char *sidecar = getenv("AGONES_SDK_HTTP_PORT");
    return !sidecar || ((self->agones = agones_open(sidecar, &self->log, error)) &&
                        setup_take_address(self->setup, agones_get_address(self->agones), error));
}

static void wake_lobby(void *self) {
    eventfd_write(((subsystems *)self)->config.lobby_wakeup, 1);
}

/* From http(s)://HOST/PATH to ws(s)://HOST/PATH/v1/play; NULL from nothing. */
static const char *find_play_url(const char *page, char url[PATH_MAX + 16]) {
    if (!page[0]) {
        return NULL;
    }
    bool slash = page[strlen(page) - 1] == '/';
    snprintf(url, PATH_MAX + 16, "ws%s%sv1/play", page + strlen("http"), slash ? "" : "/");
    return url;
}

static const char *list_other_addresses(const lobby_config *own, char text[STORE_OTHERS_SIZE]) {
    static_assert(LOBBY_ADDRESSES_MAX * TR_ADDRESS_SIZE <= STORE_OTHERS_SIZE, "they all fit");
    char *end = text, one[TR_ADDRESS_SIZE];
    *end = '\0';
    for (uint32_t i = 1; i < own->address_count; i++) {
        end = stpcpy(stpcpy(end, i > 1 ? " " : ""), address_format(&own->addresses[i], one));
    }
    return text;
}

static bool open_store(subsystems *self, const handover *before, char error[TR_ERROR_SIZE]) {
    const settings *given = &self->setup->settings;
    self->config.lobby_wakeup = eventfd(0, EFD_CLOEXEC);
    if (self->config.lobby_wakeup < 0) {
        return fail(error, "cannot make an eventfd: %s", strerror(errno));
    }
    char name[TR_ADDRESS_SIZE], others[STORE_OTHERS_SIZE], play_url[PATH_MAX + 16];
    store_config config = {
        .schema = self->setup->schema,
        .url = given->store,
        .data_dir = given->data_dir,
        .run_dir = self->live_directory,
        .address = address_format(&self->config.lobby.addresses[0], name),
        .others = list_other_addresses(&self->config.lobby, others),
        .play_url = find_play_url(given->public_url, play_url),
        .fleet = hash_bytes(self->setup->key, KEY_SIZE, given->protocol_id),
        .max_players = 2 * (uint32_t)given->max_players,
        .outbox_days = (uint32_t)given->outbox_days,
        .resuming = before->step != HANDOVER_NONE || recovery_needed(self->live_directory),
        .log = self->log,
        .wake = wake_lobby,
        .context = self,
    };
    self->store = store_open(&config, error);
    return self->store != NULL;
}

static void warn(void *self, const char *line) {
    log_warning(&((subsystems *)self)->log, "%s", line);
}

static bool open_recorder(subsystems *self, char error[TR_ERROR_SIZE]) {
    const settings *given = &self->setup->settings;
    if (!given->record) {
        return true;
    }
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/recordings", given->data_dir);
    recorder_config config = {.directory = path,
                              .max_bytes = given->record_limit_mb << 20,
                              .warn = warn,
                              .context = self,
                              .assets = self->live_directory};
    self->recorder = recorder_create(&config, error);
    return self->recorder != NULL;
}

/* It locks the run directory, in which the store keeps files too. */
static bool open_live(subsystems *self, char error[TR_ERROR_SIZE]) {
    live_config config = {.directory = self->live_directory,
                          .max_memory = self->setup->settings.max_memory_mb << 20,
                          .recorder = self->recorder,
                          .log = self->log};
    return (self->config.live = live_open(&config, error)) != NULL;
}

static bool keep_assets(subsystems *self, const handover *before, char error[TR_ERROR_SIZE]) {
    bool resuming = before->step != HANDOVER_NONE || recovery_needed(self->live_directory);
    return asset_files_keep(self->setup->assets, self->live_directory, resuming, &self->log, error);
}

/* Unless rooms are left for the next start. The recorder copies from these files. */
static void remove_assets(subsystems *self) {
    if (self->config.live && self->setup->schema->assets &&
        !recovery_needed(self->live_directory)) {
        recorder_flush(self->recorder, RECORDER_CLOSING_MS);
        asset_files_sweep(self->setup->assets, true);
    }
}

static sealer sealer_of(const subsystems *self) {
    return sealer_make(self->setup->key, self->setup->settings.protocol_id, self->store);
}

static bool open_fleet(subsystems *self, char error[TR_ERROR_SIZE]) {
    lobby_config *lobby = &self->config.lobby;
    sealer keys = sealer_of(self);
    store_place here = store_own_place(self->store);
    if (snprintf(lobby->play_url, PLAY_URL_SIZE, "%s?moved=%s", here.host.play_url, keys.moved) >=
        PLAY_URL_SIZE) {
        memset(lobby->play_url, 0, PLAY_URL_SIZE);
    }
    self->fleet_calls = fleet_calls_create(&keys, self->store, self->config.lobby_wakeup);
    lobby->fleet = fleet_calls_port(self->fleet_calls);
    return self->fleet_calls || fail(error, "out of memory");
}

static bool start_runtime(subsystems *self, char error[TR_ERROR_SIZE]) {
    const setup *setup = self->setup;
    runtime_config *config = &self->config;
    config->lobby.schema = setup->schema;
    config->lobby.rules = setup->module.rules;
    config->lobby.settings = setup->options;
    config->lobby.protocol_id = setup->settings.protocol_id;
    memcpy(config->lobby.key, setup->key, KEY_SIZE);
    config->lobby.shards = (uint32_t)setup->settings.workers;
    config->lobby.max_players = (uint32_t)setup->settings.max_players;
    config->lobby.max_load = (float)setup->settings.max_load_percent / 100;
    config->lobby.max_rooms_per_network = (uint32_t)setup->settings.rooms_per_address;
    config->lobby.no_guest_spectators = !setup->settings.guest_spectators;
    config->lobby.no_timeouts = config->debug = setup->settings.debug;
    config->lobby.balance = setup->settings.balance && !setup->settings.debug;
    config->lobby.gate_shut = self->agones != NULL;
    config->lobby.store = store_get_port(self->store);
    config->save_interval_s = (uint32_t)setup->settings.save_interval_s;
    config->cpus = setup->settings.cpus;
    config->pin = setup->settings.pin == PIN_ON;
    config->sockets = &self->sockets;
    config->log = self->sink;
    if (!(self->levels = levels_open(self->live_directory, false))) {
        return fail(error, "cannot open %s: %s", self->live_directory, strerror(errno));
    }
    self->setup->schema->levels = levels_cache(self->levels);
    xdp_config fast = {
        .device = setup->settings.xdp,
        .sockets = &self->sockets,
        .workers = config->lobby.shards,
        .datagrams_per_second = setup->settings.max_players * setup->schema->game.input_hz,
        .log = self->log,
    };
    if (fast.device[0] && !(config->xdp = xdp_create(&fast))) {
        return fail(error, "out of memory");
    }
    return (self->runtime = runtime_start(config, error)) != NULL;
}

/* Players who are here already are better off on sockets than dropped. */
static bool start_xdp(subsystems *self, char error[TR_ERROR_SIZE]) {
    lobby_stats found = runtime_get_lobby_stats(self->runtime).lobby;
    bool resuming = found.loading + found.recovered > 0;
    if (!self->config.xdp ||
        xdp_attach(self->config.xdp, resuming ? XDP_RESUMING_MS : XDP_PATIENCE_MS, error)) {
        return true;
    }
    if (resuming) {
        log_error(&self->log, "going on with sockets alone: %s", error);
    }
    return resuming;
}

static bool start_http(subsystems *self, char error[TR_ERROR_SIZE]) {
    const setup *setup = self->setup;
    if (!module_find_folder(FOLDER_WEB, self->web_directory)) {
        self->web_directory[0] = 0;
    }
    service_config config = {
        .runtime = self->runtime,
        .store = self->store,
        .sealer = sealer_of(self),
        .recorder = self->recorder,
        .live = self->config.live,
        .schema = setup->schema,
        .settings = setup->options,
        .log = self->log,
        .page = {self->web_directory, setup->module.handle ? setup->module.path : NULL,
                 "index.html", setup->settings.watch ? clock_now() : 0},
        .assets = {.context = setup->assets, .find = asset_files_get},
        .socket_count = self->sockets.listener_count,
        .admin_socket = self->sockets.admin_count ? self->sockets.admin[0].tcp : -1,
        .address_count = self->config.lobby.address_count,
    };
    for (uint32_t i = 0; i < config.socket_count; i++) {
        config.sockets[i] = self->sockets.listeners[i].tcp;
    }
    memcpy(config.key, setup->key, KEY_SIZE);
    memcpy(config.admin_token, setup->admin_token, KEY_SIZE);
    memcpy(config.addresses, self->config.lobby.addresses, sizeof config.addresses);
    settings_http(&setup->settings, &config);
    self->http = service_start(&config, error);
    return self->http != NULL;
}

static void drain(lobby *lobby, void *kind) {
    if (*(const drain_kind *)kind == DRAIN_MOVING) {
        lobby_move_out(lobby);
    } else {
        lobby_set_mode(lobby, LOBBY_DRAINING);
    }
}

void subsystems_drain(subsystems *self, drain_kind kind) {
    runtime_call(self->runtime, drain, &kind);
}

bool subsystems_open(subsystems *self, setup *setup, logsink *sink, handover *before,
                     char error[TR_ERROR_SIZE]) {
    *self = (subsystems){
        .setup = setup, .sink = sink, .log = logsink_logger(sink), .config.lobby_wakeup = -1};
    if (!open_agones(self, error) ||
        !names_await(setup, before->step != HANDOVER_NONE, self->log, error)) {
        return false;
    }
    setup_warn(setup, &self->log);
    if (!open_sockets(self, before, error) || !open_data(self, error) ||
        !setup_addresses(setup, &self->sockets, &self->config.lobby, error) ||
        !open_recorder(self, error) || !open_live(self, error) ||
        !keep_assets(self, before, error) || !open_store(self, before, error) ||
        !open_fleet(self, error) || !start_runtime(self, error)) {
        return false;
    }
    if (before->draining) {
        subsystems_drain(self, before->draining);
    }
    if (!start_http(self, error) || !start_xdp(self, error)) {
        return false;
    }
    agones_follow(self->agones, self->runtime);
    return true;
}

void subsystems_hand_over(subsystems *self) {
    service_stop(self->http);
    if (self->agones) {
        agones_close(self->agones, false);
    }
    if (self->config.xdp) {
        xdp_detach(self->config.xdp);
    }
    levels_keep_files(self->levels);
    runtime_stop(self->runtime, RUNTIME_HAND_OVER);
    store_hand_over(self->store, STORE_HANDING_MS);
    recorder_flush(self->recorder, RECORDER_HANDING_MS);
}

/* After a failed start the rooms are left as they were found, for the next. */
bool subsystems_close(subsystems *self, char error[TR_ERROR_SIZE]) {
    bool served = self->http != NULL, saved = true;
    service_stop(self->http);
    if (self->agones) {
        agones_stop(self->agones);
    }
    if (self->levels && !served) {
        levels_keep_files(self->levels);
    }
    if (self->runtime &&
        !runtime_stop(self->runtime, served ? RUNTIME_SHUT_DOWN : RUNTIME_HAND_OVER)) {
        saved = fail(error, "some rooms would not close: the next start will save their players");
    }
    runtime_destroy(self->runtime);
    fleet_calls_destroy(self->fleet_calls);
    xdp_destroy(self->config.xdp);
    levels_close(self->levels);
    if (self->store && !store_close(self->store, served ? STORE_CLOSING_MS : 0, !served)) {
        saved = fail(error, "some saves are neither in the database nor on disk: see the log");
    }
    remove_assets(self);
    live_close(self->config.live);
    recorder_destroy(self->recorder);
    if (self->agones) {
        agones_close(self->agones, served);
    }
    if (self->config.lobby_wakeup >= 0) {
        close(self->config.lobby_wakeup);
    }
    files_unview((bytes){self->config.lobby.spent, LOBBY_SPENT_SIZE});
    if (served && self->setup->settings.port == 0) {
        unlink(self->spent_file); /* its tokens name a port that was had by chance */
    }
    sockets_close(&self->sockets);
    return saved;
}
