# `make fuzz` runs each libFuzzer target in test/fuzz for FUZZ_SECONDS; FUZZERS picks some by name.
# Corpora are kept, and a crashing input is left, under $(BUILD)/fuzz.

FUZZERS ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ_FLAGS ?=
FUZZ_BUILD := BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
	SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

# Helpers come from an archive, so that those which need Criterion stay out.
$(BUILD)/support.a: $(call objects,$(wildcard test/support/*.c))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%-fuzzer: $(BUILD)/obj/test/fuzz/%.o $(call objects,$(SERVER_SOURCES)) \
		$(BUILD)/support.a | games
	$(LINK) -fsanitize=fuzzer -rdynamic $^ $(LIBS) -o $@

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
