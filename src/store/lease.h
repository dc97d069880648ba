/* This host's row in tickring_hosts. While it is good, the host keeps the players that it has
 * claimed and the names of its rooms. Its row in tickring_builds says what it runs. */
#pragma once

#include "store/clock.h"
#include "store/store.h"

enum { LEASE_MS = 3000, LEASE_RENEW_MS = 750 };

typedef struct store_lease {
    int64_t expires_unix_ms; /* by the database's clock; 0 unless the last renewal worked */
    uint64_t renewed_ms, renew_ms;
    uint64_t sure_until_ms;        /* it has not ended before this, by our own clock */
    _Atomic uint64_t take_over_ms; /* the reader reads it too */
    uint64_t details_ms, look_ms;  /* when each is next due */
    bool alone; /* it has no use for a lease until another process opens this SQLite file */
} store_lease;

static inline bool lease_held(const store_lease *lease) {
    return lease->expires_unix_ms != 0;
}

static inline bool lease_due(const store_lease *lease) {
    return !lease_held(lease) || monotonic_ms() >= lease->renew_ms;
}

/* An outage ends every host's lease at once. So a host that has been without its own takes no
 * player or ordered room's name from another for a while, in which the others can renew and write
 * the saves that they held. */
static inline bool lease_may_take_over(const store_lease *lease) {
    return monotonic_ms() >= lease->take_over_ms;
}

/* The row also says how much space the host has. It sets `directory.others_take_orders`. */
bool lease_renew(store *self, const store_listing *listing);
void lease_end(store *self);
/* Sets `alone`, when that is due. It only reads, and a failure changes nothing. */
void lease_look_for_company(store *self);
