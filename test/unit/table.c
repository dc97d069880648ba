#include <criterion/criterion.h>

#include "base/hash.h"
#include "base/table.h"

Test(table, holds_what_an_array_would_through_any_churn) {
    enum { KEYS = 64 };
    static char values[2];
    void *model[KEYS] = {0};
    hash_table map;
    cr_assert(table_init(&map, KEYS, 1));
    for (uint64_t i = 0; i < 20000; i++) {
        uint64_t draw = hash_bytes(&i, sizeof i, 0), key = draw % KEYS;
        void *value = &values[draw >> 8 & 1];
        if (draw >> 9 & 1) {
            table_put(&map, key, model[key] = value);
        } else {
            table_remove(&map, key, value);
            model[key] = model[key] == value ? NULL : model[key];
        }
        size_t count = 0, wrong = 0;
        for (key = 0; key < KEYS; key++) {
            count += model[key] != NULL;
            wrong += table_get(&map, key) != model[key];
        }
        if (wrong || count != map.count) {
            cr_assert_fail("after step %llu", (unsigned long long)i);
        }
    }
    table_free(&map);
}
