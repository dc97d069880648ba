/* A room's live state, read and brought back to life. A whole file is too large to mutate well, so
 * an input is a list of changes to a real one: 3 bytes of offset, then the byte to put there. Two
 * bytes left over cut the file short, and keep its header true to that. */
#include "support/fuzz.h"
#include "support/revival.h"

static uint8_t *sound;
static size_t sound_size, *used, used_count; /* where it is not zero, which is where it matters */

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    sound = revival_fixture(&sound_size);
    used = calloc(sound_size / 8, sizeof *used);
    for (size_t at = 0; at + 8 <= sound_size; at += 8) {
        if (memcmp(sound + at, &(uint64_t){0}, 8) != 0) {
            used[used_count++] = at;
        }
    }
    if (!revival_run((bytes){sound, sound_size}).recovered) {
        abort();
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t cut = size % 4 == 2 ? (size_t)data[size - 2] << 8 | data[size - 1] : 65536;
    size_t file_size = sound_size * cut / 65536;
    void *file = NULL;
    if (posix_memalign(&file, 64, file_size) != 0) {
        abort();
    }
    memcpy(file, sound, file_size);
    if (file_size >= sizeof(live_header)) {
        ((live_header *)file)->size = file_size;
    }
    for (reader in = reader_of((bytes){data, size}); reader_left(&in) >= 4;) {
        size_t place = read_uint(&in, 3), at = used[place / 32 % used_count] + place % 32;
        uint8_t value = (uint8_t)read_uint(&in, 1);
        if (at < file_size) {
            ((uint8_t *)file)[at] = value;
        }
    }
    revival_run((bytes){file, file_size});
    free(file);
    return 0;
}
