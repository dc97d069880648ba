/* The routes of a game's page: the shell's files, and the game's wasm and view. */
#pragma once

#include "http/http.h"

typedef struct page {
    const char *web;    /* the directory of the shell's files */
    const char *module; /* FILE.so, beside which lie FILE.wasm and FILE.js; NULL if linked in */
    const char *index;  /* what "/" serves, in `web` */
} page;

/* Call last, since it ends with a catch-all. `files` is borrowed for the server's life. */
void page_add_routes(http_server *server, page *files);
