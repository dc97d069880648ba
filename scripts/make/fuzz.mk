# `make fuzz` runs each libFuzzer target in test/fuzz for FUZZ_SECONDS; FUZZERS picks some by name.
# Corpora are kept, and a crashing input is left, under $(BUILD)/fuzz.

FUZZERS ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ_FLAGS ?=
FUZZ_BUILD := BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
	SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

# Tracing comparisons helps a fuzzer to guess whole bytes, and takes half of its time. These sources
# read bits or run the game, so they report only which branches they take: neither comparisons nor
# the depth of the stack.
FUZZ_READS_BYTES := $(addprefix src/,sim/keyframe.c sim/match.c sim/level_bytes.c sim/mesh.c \
	sim/navigation.c wire/payload.c room/attach.c room/fault.c room/image.c room/journal.c room/savepoint.c \
	room/transfer.c)
FUZZ_UNTRACED := $(filter-out $(FUZZ_READS_BYTES),$(call sources,sim wire client room)) \
	src/base/hash.c src/base/text.c $(wildcard test/support/*.c)
# These only carry payloads about, so their branches are not worth a fuzzer's attention.
FUZZ_UNGUIDED := src/base/impair.c test/support/rig.c $(wildcard test/fuzz/*_payload.c)
ifneq ($(findstring fuzzer,$(SANITIZE)),)
$(call objects,$(FUZZ_UNTRACED)): COMPILE += -O2 -fno-sanitize-coverage=trace-cmp,stack-depth
$(call objects,$(FUZZ_UNGUIDED)): COMPILE += -O2 -fno-sanitize=fuzzer-no-link
endif

# The payload fuzzers' saved state, which has an allocator of its own.
FUZZ_HEAP := $(call objects,test/support/fuzz/heap.c)
FUZZ_HEAP_WRAPS := $(foreach name,malloc calloc realloc free,-Wl,--wrap=$(name))
$(FUZZ_HEAP): COMPILE += -O2 -fno-sanitize=all

# Helpers come from an archive, so that those which need Criterion stay out.
$(BUILD)/support.a: $(call objects,$(wildcard test/support/*.c) $(MODEL_SOURCES))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%-fuzzer: $(BUILD)/obj/test/fuzz/%.o $(call objects,$(SERVER_SOURCES)) \
		$(BUILD)/support.a | $(BUILD)/games/arena.so
	$(LINK) -fsanitize=fuzzer -rdynamic $^ $(LIBS) -o $@

# After each run libFuzzer looks at a counter for every branch in the program.
$(BUILD)/%_payload-fuzzer: $(BUILD)/obj/test/fuzz/%_payload.o $(FUZZ_HEAP) \
		$(call objects,$(CORE_SOURCES) $(call sources,room)) $(BUILD)/support.a
	$(LINK) -fsanitize=fuzzer $(FUZZ_HEAP_WRAPS) $^ -lm -o $@

$(BUILD)/baked-fuzzer: $(BUILD)/obj/test/fuzz/baked.o $(call objects,$(call sources,base sim)) \
		$(BUILD)/support.a
	$(LINK) -fsanitize=fuzzer $^ -lm -o $@

$(BUILD)/asset-fuzzer: $(call objects,test/fuzz/asset.c test/support/armoury.c $(CORE_SOURCES))
	$(LINK) -fsanitize=fuzzer $^ -lm -o $@

.PHONY: fuzz test-fuzz
fuzz:
	$(MAKE) $(FUZZ_BUILD) $(FUZZERS:%=$(BUILD)/fuzz/%-fuzzer)
	@set -e; for name in $(FUZZERS); do \
		at=$(BUILD)/fuzz/$$name; mkdir -p $$at-corpus; \
		FUZZ_CORPUS=$$at-corpus $$at-fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
			-artifact_prefix=$$at- $(FUZZ_FLAGS) $$at-corpus >$$at.log 2>&1 || \
			{ tail -n 80 $$at.log; exit 1; }; \
		echo "$$name: $$(grep '^Done' $$at.log)"; \
	done

TEST_SUITES += test-fuzz
test-fuzz:
	$(MAKE) fuzz FUZZ_SECONDS=2 FUZZ_FLAGS=-seed=1
