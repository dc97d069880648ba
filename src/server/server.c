/* A server's life on its main thread: starting, answering signals and the service manager,
 * upgrading and stopping. */
#include "tickring/server.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/hash.h"
#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/signals.h"
#include "runtime/supervisor.h"
#include "runtime/upgrade_request.h"
#include "runtime/watchdog.h"
#include "server/names.h"
#include "server/subsystems.h"
#include "server/watch.h"
#include "sim/abi.h"

enum { ROUND_MS = 200, RECOVERY_LOOK_MS = 5, FAILED_START_MS = 1000, STOPPING_S = 20 };

/* Under --watch, how a trial that could do all but keep the rooms begins its objection. */
#define ROOMS_MUST_RESTART "the matches cannot carry on: "

typedef enum ending { ENDING_STOP, ENDING_UPGRADE, ENDING_RESTART } ending;

typedef struct server {
    tr_server_config config;
    setup setup;
    subsystems subsystems;
    handover handover; /* from the process before, and then to the next */
    handover_trial trial;
    watcher watcher;
    watch_news tried; /* what the trial is for */
    int signals;
    lobby_stats reported;
    uint64_t stop_ns; /* 0, unless a SIGTERM has it moving its rooms until then */
    bool has_served;
} server;

static uint64_t hash_directory(const char *directory) {
    return hash_bytes(directory, strlen(directory), 0);
}

/* In the child of a server that has been asked to upgrade. */
static bool can_take_over(const server *self, char error[TR_ERROR_SIZE]) {
    const setup *setup = &self->setup;
    uint16_t port = setup->settings.port ? (uint16_t)setup->settings.port : self->handover.port;
    char directory[PATH_MAX], why[TR_ERROR_SIZE];
    if (!setup_path(setup, setup->settings.run_dir, "", port, directory, error)) {
        return false;
    }
    if (hash_directory(directory) != self->handover.directory_hash) {
        return fail(error, "the address, the port or the run directory has changed: drain and "
                           "restart instead");
    }
    if (setup->settings.max_players < self->handover.players) {
        return fail(error, "--max-players would be below the %u who are playing",
                    self->handover.players);
    }
    if (setup->settings.xdp[0] && !xdp_check(setup->settings.xdp, error)) {
        return false;
    }
    asset_files_search(setup->assets, directory);
    if (!asset_files_load(setup->assets, error)) {
        return false;
    }
    levels *built = levels_open(directory, true);
    setup->schema->levels = built ? levels_cache(built) : NULL;
    bool fit = recovery_check(directory, setup->schema, setup->module.rules,
                              (uint32_t)setup->settings.workers, why);
    levels_close(built);
    if (!fit && setup->settings.watch) {
        return fail(error, ROOMS_MUST_RESTART "%s", why);
    }
    return fit ||
           fail(error, "%s%s", why, strstr(why, "drain") ? "" : "; drain and restart instead");
}

static void await_recovery(const server *self) {
    while (runtime_get_lobby_stats(self->subsystems.runtime).lobby.loading > 0) {
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%d", WATCHDOG_BUILD_MS * 1000);
        clock_sleep(RECOVERY_LOOK_MS * MS_NS);
    }
    levels_sweep(self->subsystems.levels);
    asset_files_sweep(self->setup.assets, false);
}

/* One that answers on this machine: a public address may be a translator's, or carry only UDP. */
static const char *format_listener(const listener *bound, char text[TR_ADDRESS_SIZE]) {
    address at = bound->at;
    if (sockets_is_wildcard(&at)) {
        address_parse(at.family == ADDRESS_IPV4 ? "127.0.0.1:1" : "[::1]:1", &at);
        at.port = bound->at.port;
    }
    return address_format(&at, text);
}

static void log_addresses(const server *self) {
    const subsystems *subsystems = &self->subsystems;
    const settings *given = &self->setup.settings;
    const tr_game *game = &self->setup.schema->game;
    const lobby_config *lobby = &subsystems->config.lobby;
    char at[TR_ADDRESS_SIZE], named[LOBBY_ADDRESSES_MAX * (TR_ADDRESS_SIZE + 1)], *end = named;
    for (uint32_t i = 0; i < lobby->address_count; i++) {
        end += sprintf(end, i ? ", %s" : "%s", address_format(&lobby->addresses[i], at));
    }
    format_listener(&subsystems->sockets.listeners[0], at);
    log_info(&subsystems->log, "serving %s at http://%s/ (%u Hz, %u worker%s, guests %s)",
             game->name, at, game->tick_hz, lobby->shards, given->workers == 1 ? "" : "s",
             given->guests ? "on" : "off");
    if (strcmp(named, at) != 0) {
        log_info(&subsystems->log, "tokens name %s", named);
    }
    if (subsystems->sockets.admin_count > 0) {
        log_info(&subsystems->log, "admin at http://%s/",
                 format_listener(&subsystems->sockets.admin[0], at));
    }
}

static void announce(server *self) {
    const subsystems *subsystems = &self->subsystems;
    log_addresses(self);
    runtime_lobby_stats stats = runtime_get_lobby_stats(subsystems->runtime);
    char text[TR_ERROR_SIZE];
    snprintf(text, sizeof text, "%s %ju room%s with %u player%s",
             self->handover.step == HANDOVER_DONE ? "upgraded, keeping" : "recovered",
             (uintmax_t)stats.rooms_recovered, stats.rooms_recovered == 1 ? "" : "s",
             stats.lobby.players, stats.lobby.players == 1 ? "" : "s");
    if (self->handover.step == HANDOVER_UNDONE) {
        fail(text, "upgrade failed: the new program would not run, so the old one carries on");
        log_error(&subsystems->log, "%s", text);
    } else if (self->handover.step == HANDOVER_DONE && stats.rooms_set_aside > 0) {
        fail(text, "upgraded, but lost %ju of %ju rooms: see the log",
             (uintmax_t)stats.rooms_set_aside,
             (uintmax_t)(stats.rooms_set_aside + stats.rooms_recovered));
        log_error(&subsystems->log, "%s", text);
    } else if (self->handover.step == HANDOVER_DONE || stats.rooms_recovered > 0) {
        log_info(&subsystems->log, "%s", text);
    }
    sd_notify(false, "READY=1");
    supervisor_tell_ready();
    self->has_served = true;
    upgrade_reply(self->handover.asker,
                  self->handover.step == HANDOVER_DONE && stats.rooms_set_aside == 0, text);
    if (self->config.ready) {
        self->config.ready(self->config.context, subsystems->sockets.listeners[0].at.port);
    }
}

static void tell_manager(server *self, const lobby_stats *now) {
    const lobby_stats *last = &self->reported;
    if (now->players != last->players || now->rooms != last->rooms || now->mode != last->mode ||
        now->max_players != last->max_players) {
        sd_notifyf(false, "STATUS=%s: %u of %u players, %u rooms%s", self->setup.schema->game.name,
                   now->players, now->max_players, now->rooms,
                   now->mode == LOBBY_DRAINING ? ", draining" : "");
        self->reported = *now;
    }
}

static void refuse_upgrade(const server *self, int asker, const char *why) {
    char text[TR_ERROR_SIZE];
    fail(text, "upgrade refused: %s", why);
    log_error(&self->subsystems.log, "%s", text);
    upgrade_reply(asker, false, text);
}

static void start_upgrade(server *self, int asker) {
    if (self->trial.child || self->stop_ns) {
        refuse_upgrade(self, asker,
                       self->stop_ns ? "the server is stopping" : "another is under way");
        return;
    }
    self->handover = (handover){.asker = asker,
                                .port = self->subsystems.sockets.listeners[0].at.port,
                                .directory_hash = hash_directory(self->subsystems.live_directory),
                                .players = self->reported.players,
                                .sockets = self->subsystems.sockets.all};
    char why[TR_ERROR_SIZE];
    if (!store_can_spool(self->subsystems.store, why) ||
        !handover_start_trial(&self->trial, &self->handover, self->reported.rooms, why)) {
        refuse_upgrade(self, asker, why);
    }
}

/* True if it is time to hand over, and then sets how. */
static bool trial_passed(server *self, ending *how) {
    char objection[TR_ERROR_SIZE];
    if (!self->trial.child || !handover_poll_trial(&self->trial, objection)) {
        return false;
    }
    watch_news news = self->tried;
    self->tried = WATCH_NOTHING;
    bool unfit = news && strncmp(objection, ROOMS_MUST_RESTART, strlen(ROOMS_MUST_RESTART)) == 0;
    if (objection[0] && !unfit) {
        refuse_upgrade(self, self->handover.asker, objection);
        return false;
    }
    *how = unfit || news == WATCH_ASSETS ? ENDING_RESTART : ENDING_UPGRADE;
    if (*how == ENDING_RESTART) {
        log_info(&self->subsystems.log, "restarting the matches: %s",
                 unfit ? "the game has changed too much for them" : "an asset has changed");
    }
    return true;
}

static void take_up_changes(server *self) {
    watch_news news =
        self->trial.child ? WATCH_NOTHING : watcher_look(&self->watcher, &self->subsystems.log);
    if (news) {
        start_upgrade(self, 0);
        self->tried = self->trial.child ? news : WATCH_NOTHING;
    }
}

/* False if it is to stop at once. */
static bool move_before_stopping(server *self, int signal) {
    uint64_t seconds = self->setup.settings.move_on_stop_s;
    if (signal != SIGTERM || seconds == 0) {
        return false;
    }
    if (self->stop_ns) { /* as when a supervisor and its child are each sent one */
        return true;
    }
    log_info(&self->subsystems.log, "SIGTERM: moving the rooms to other hosts, for up to %ju s",
             (uintmax_t)seconds);
    self->stop_ns = clock_now() + seconds * SECOND_NS;
    handover_cancel_trial(&self->trial);
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%ju",
               (uintmax_t)(seconds + STOPPING_S) * (SECOND_NS / 1000));
    subsystems_drain(&self->subsystems, DRAIN_MOVING);
    return true;
}

static ending await_ending(server *self) {
    bool watching = self->setup.settings.watch;
    for (;;) {
        lobby_stats stats = runtime_get_lobby_stats(self->subsystems.runtime).lobby;
        tell_manager(self, &stats);
        if (stats.mode == LOBBY_DRAINING && stats.rooms == 0 && stats.joining == 0) {
            log_info(&self->subsystems.log, "drained: stopping");
            return ENDING_STOP;
        }
        if (self->stop_ns && clock_now() >= self->stop_ns) {
            log_warning(&self->subsystems.log, "stopping: the time for moving rooms is up");
            return ENDING_STOP;
        }
        struct pollfd events[] = {{self->signals, POLLIN, 0}, {self->trial.output, POLLIN, 0}};
        poll(events, self->trial.child ? 2 : 1, watching ? WATCH_PERIOD_MS : ROUND_MS);
        for (signal_note note; signals_next(&note);) {
            if (note.number == SIGUSR2) {
                start_upgrade(self, note.value);
            } else if (!move_before_stopping(self, note.number)) {
                log_info(&self->subsystems.log, "SIG%s: stopping", sigabbrev_np(note.number));
                return ENDING_STOP;
            }
        }
        ending how;
        if (trial_passed(self, &how)) {
            return how;
        }
        if (watching) {
            take_up_changes(self);
        }
    }
}

/* Closes every room as a stop does, but keeps the sockets for the next process. Returns only on
 * failure. */
static void restart(server *self, char error[TR_ERROR_SIZE]) {
    signals_hold();
    socket_list *kept = &self->handover.sockets;
    for (uint32_t i = 0; i < kept->count; i++) {
        kept->fds[i] = fcntl(kept->fds[i], F_DUPFD_CLOEXEC, 0);
    }
    if (!subsystems_close(&self->subsystems, error)) {
        log_error(&self->subsystems.log, "%s", error);
    }
    logsink_flush(self->subsystems.sink, 50);
    handover_exec(&self->handover, error);
}

/* Returns only on failure, and then the rooms are left as by a crash. */
static void upgrade(server *self, char error[TR_ERROR_SIZE]) {
    signals_hold();
    log_info(&self->subsystems.log, "upgrading");
    sd_notify(false, "RELOADING=1");
    lobby_stats stats = runtime_get_lobby_stats(self->subsystems.runtime).lobby;
    self->handover.draining = stats.mode != LOBBY_DRAINING ? DRAIN_NONE
                              : stats.moving_out           ? DRAIN_MOVING
                                                           : DRAIN_WAITING;
    subsystems_hand_over(&self->subsystems);
    logsink_flush(self->subsystems.sink, 50);
    handover_exec(&self->handover, error);
}

static bool serve(server *self, char error[TR_ERROR_SIZE]) {
    logsink *sink =
        logsink_create(self->config.log, self->config.context, self->setup.settings.debug, error);
    if (!sink) {
        return false;
    }
    if (self->setup.settings.watch) {
        watcher_start(&self->watcher, &self->setup);
    }
    bool served = subsystems_open(&self->subsystems, &self->setup, sink, &self->handover, error);
    bool interrupted = !served && signals_stop_asked();
    if (served) {
        await_recovery(self);
        signals_allow();
        announce(self);
        ending how = await_ending(self);
        watcher_stop(&self->watcher);
        if (how != ENDING_STOP) {
            (how == ENDING_UPGRADE ? upgrade : restart)(self, error);
            log_error(&self->subsystems.log, "%s", error);
            logsink_destroy(sink);
            _Exit(EXIT_FAILURE);
        }
        handover_cancel_trial(&self->trial);
        sd_notify(false, "STOPPING=1");
    }
    served =
        subsystems_close(&self->subsystems, served ? error : (char[TR_ERROR_SIZE]){0}) && served;
    logsink_destroy(sink);
    return served || interrupted;
}

static int supervise(server *self, char error[TR_ERROR_SIZE]) {
    logsink *sink = logsink_create(self->config.log, self->config.context, false, error);
    int status = sink ? supervisor_run(self->signals, self->setup.settings.move_on_stop_s,
                                       logsink_logger(sink), error)
                      : EXIT_FAILURE;
    logsink_destroy(sink);
    return status;
}

static int run(server *self, char error[TR_ERROR_SIZE]) {
    const settings *given = &self->setup.settings;
    if (!handover_receive(&self->handover, error)) {
        return EXIT_FAILURE;
    }
    if (!settings_load(&self->setup.settings, self->config.argc, self->config.argv, error)) {
        return SETUP_MISUSED;
    }
    if (given->help) {
        settings_help(stdout);
        return EXIT_SUCCESS;
    }
    if (given->supervise && !given->check && self->handover.step == HANDOVER_NONE &&
        !supervisor_follow()) {
        return supervise(self, error);
    }
    setup_result made = setup_make(&self->setup, self->config.game, error);
    if (made != SETUP_MADE) {
        return made;
    }
    if (given->check) {
        if (!names_check(&self->setup, error)) {
            return SETUP_MISUSED;
        }
        if (!asset_files_load(self->setup.assets, error)) {
            return SETUP_FAILED;
        }
        settings_print(given, stdout);
        return EXIT_SUCCESS;
    }
    bool trial = self->handover.step == HANDOVER_TRIAL;
    bool worked =
        trial ? names_try(&self->setup, error) && can_take_over(self, error) : serve(self, error);
    return worked ? EXIT_SUCCESS : EXIT_FAILURE;
}

int tr_server_run(const tr_server_config *config, char error[TR_ERROR_SIZE]) {
    tr_server_config whole;
    if (!config || config->size < offsetof(tr_server_config, argc)) {
        fail(error, "tr_server_config.size must be sizeof(tr_server_config)");
        return SETUP_MISUSED;
    }
    if (!abi_read(&whole, sizeof whole, config, config->size, 0)) {
        fail(error, "tr_server_config: " ABI_TOO_NEW);
        return SETUP_MISUSED;
    }
    server *self = sodium_init() < 0 ? NULL : calloc(1, sizeof *self);
    if (!self) {
        fail(error, "cannot start: out of memory, or no source of randomness");
        return EXIT_FAILURE;
    }
    self->config = whole;
    if (whole.argc == 0) {
        static char *const no_flags[] = {"tickring", NULL};
        self->config.argc = 1;
        self->config.argv = no_flags;
    }
    int status = EXIT_FAILURE;
    if ((self->signals = signals_open(error)) >= 0) {
        status = run(self, error);
        signals_close();
    }
    if (self->handover.step == HANDOVER_TRIAL) {
        handover_end_trial(status == EXIT_SUCCESS ? NULL : error);
    }
    /* The unit restarts at once and for ever, which suits a crash but not a start that fails. */
    if (status == EXIT_FAILURE && !self->has_served && getenv("NOTIFY_SOCKET")) {
        sd_notifyf(false, "STATUS=cannot start: %.*s", (int)strcspn(error, "\n"), error);
        clock_sleep(FAILED_START_MS * MS_NS);
    }
    setup_destroy(&self->setup);
    explicit_bzero(self, sizeof *self);
    free(self);
    return status;
}
