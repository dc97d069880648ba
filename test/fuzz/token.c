/* Connect tokens from a client's side and a server's, and addresses as text. */
#include <assert.h>
#include <sodium.h>

#include "link/token.h"
#include "support/fuzz.h"

enum { NOW_S = 1000, COVER_SIZE = 29, TAG_SIZE = 16 };

static const uint8_t key[KEY_SIZE] = {1};
static token_public genuine;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    const char *text = "[2001:db8::1.2.3.4]:7777";
    address servers[2] = {{{127, 0, 0, 1}, 7777, ADDRESS_IPV4}};
    uint8_t token[TR_TOKEN_SIZE], request[TOKEN_REQUEST_SIZE], plain[TOKEN_SEALED_SIZE];
    char error[TR_ERROR_SIZE];
    assert(sodium_init() >= 0 && address_parse(text, &servers[1]));
    token_order order = {
        7, 1, NOW_S, .servers = servers, .server_count = 2, .user = {"Ann", "den"}};
    token_mint(&order, key, &(entropy){{0}}, token);
    assert(token_read(token, &genuine, error));
    token_request(&genuine, request);
    assert(!crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, genuine.sealed,
                                                       TOKEN_SEALED_SIZE, request + 1, COVER_SIZE,
                                                       genuine.nonce, key));
    fuzz_seed(token, sizeof token);
    fuzz_seed(request, sizeof request);
    fuzz_seed(plain, TOKEN_SEALED_SIZE - TAG_SIZE);
    fuzz_seed(text, strlen(text));
    return 0;
}

static void check_address(const address *found) {
    char text[TR_ADDRESS_SIZE];
    address again;
    assert(address_parse(address_format(found, text), &again) && address_equal(found, &again));
}

static void check_terms(const token_terms *terms) {
    assert(terms->server_count >= 1 && terms->server_count <= TOKEN_SERVERS_MAX);
    for (uint32_t i = 0; i < terms->server_count; i++) {
        check_address(&terms->servers[i]);
    }
}

/* A backend that holds the key can seal anything. */
static void open_as_private_part(const uint8_t *plain) {
    uint8_t request[TOKEN_REQUEST_SIZE];
    token_request(&genuine, request);
    crypto_aead_xchacha20poly1305_ietf_encrypt(request + TOKEN_REQUEST_SIZE - TOKEN_SEALED_SIZE,
                                               NULL, plain, TOKEN_SEALED_SIZE - TAG_SIZE,
                                               request + 1, COVER_SIZE, NULL, genuine.nonce, key);
    token_private opened;
    token_user user;
    if (token_open((bytes){request, sizeof request}, 7, key, NOW_S, &opened) == TOKEN_VALID) {
        check_terms(&opened.terms);
        token_user_read(opened.user, &user);
        assert(strlen(user.name) < TR_NAME_SIZE && !strpbrk(user.room, "\n\r\033"));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t padded[TR_TOKEN_SIZE + 1] = {0};
    memcpy(padded, data, size < TR_TOKEN_SIZE ? size : TR_TOKEN_SIZE);
    token_public held;
    token_private opened;
    address parsed;
    char error[TR_ERROR_SIZE];
    if (token_read(padded, &held, error)) {
        check_terms(&held.terms);
    }
    if (token_open((bytes){data, size}, 7, key, NOW_S, &opened) == TOKEN_VALID) {
        assert(memcmp(data + size - TOKEN_SEALED_SIZE, genuine.sealed, TOKEN_SEALED_SIZE) == 0);
    }
    if (address_parse((const char *)padded, &parsed)) {
        check_address(&parsed);
    }
    open_as_private_part(padded);
    return 0;
}
