/* Files that hold one secret as 64 hex digits: the token key, and the admin token. */
#pragma once

#include "tickring/game.h"

enum { KEYFILE_KEY_SIZE = 32, KEYFILE_TEXT_SIZE = 2 * KEYFILE_KEY_SIZE + 1 };

/* A new random key, as terminated text. */
void keyfile_generate(char text[KEYFILE_TEXT_SIZE]);

bool keyfile_read(const char *path, uint8_t key[KEYFILE_KEY_SIZE], char error[TR_ERROR_SIZE]);

/* The same, after writing a new key there with mode 0600 if there is no such file. Its directory
 * must exist. Processes that race all end with the same key. */
bool keyfile_ensure(const char *path, uint8_t key[KEYFILE_KEY_SIZE], char error[TR_ERROR_SIZE]);
