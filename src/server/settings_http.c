#include "http/service.h"
#include "runtime/sockets.h"
#include "server/settings.h"

_Static_assert((int)SETTINGS_LIST_MAX <= SERVICE_NAMES_MAX &&
                   (int)SETTINGS_ADDRESSES_MAX <= SERVICE_PROXIES_MAX,
               "the HTTP service holds every list");

static void borrow(const settings_list *list, const char **names) {
    for (uint32_t i = 0; i < list->count; i++) {
        names[i] = list->items[i];
    }
    names[list->count] = NULL;
}

void settings_http(const settings *from, service_config *config) {
    config->protocol_id = from->protocol_id;
    config->guests = from->guests;
    config->guest_spectators = from->guest_spectators;
    config->room_list = from->room_list;
    config->no_timeouts = from->debug;
    config->token_rate = (uint32_t)from->token_rate;
    config->public_url = from->public_url;
    borrow(&from->origins, config->origins);
    borrow(&from->admin_hosts, config->admin_hosts);
    config->proxy_count = from->proxies.count;
    for (uint32_t i = 0; i < from->proxies.count; i++) {
        config->proxies[i] = sockets_read_address((const socket_address *)&from->proxies.items[i]);
    }
}
