/* What a fuzz target defines, and how it hands the fuzzer valid inputs to start from. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

int LLVMFuzzerInitialize(int *argc, char ***argv); /* optional */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Call from LLVMFuzzerInitialize. Seeds are made by the product, so they never go stale. */
static inline void fuzz_seed(const void *data, size_t size) {
    const char *corpus = getenv("FUZZ_CORPUS");
    if (!corpus) {
        return; /* run by hand, on one input */
    }
    char path[4096];
    snprintf(path, sizeof(path), "%s/seed-%016" PRIx64, corpus, hash_bytes(data, size, 0));
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        perror(path);
        abort();
    }
}

/* Call from LLVMFuzzerInitialize, in a target whose runs differ much in length and reach thousands
 * of features. Quick inputs are then mutated more often than slow ones, and libFuzzer's list of
 * rare features stays short: it searches that for each feature of each run. A flag on the command
 * line comes later, and so wins. */
static inline void fuzz_favour_quick_inputs(int *argc, char ***argv) {
    static char **longer;
    longer = calloc((size_t)*argc + 3, sizeof *longer);
    longer[0] = (*argv)[0];
    longer[1] = "-entropic_scale_per_exec_time=1";
    longer[2] = "-entropic_feature_frequency_threshold=0";
    memcpy(longer + 3, *argv + 1, (size_t)(*argc - 1) * sizeof *longer);
    *argc += 2;
    *argv = longer;
}
