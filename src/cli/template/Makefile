# Builds my_game.so for the server and, where the tools are installed, my_game.wasm for browsers.
GAME := my_game
CFLAGS ?= -O2 -g -Wall
WASM_CC ?= clang

ifneq ($(shell pkg-config --exists tickring && echo found),found)
$(error pkg-config cannot find tickring: install it, or add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH)
endif
HAVE_WASM := $(shell pkg-config --exists tickring-wasm && echo 'int main(void) { return 0; }' | \
	$(WASM_CC) --target=wasm32-wasi -xc - -o /dev/null 2>/dev/null && echo yes)

.PHONY: all run check clean
all: $(GAME).so $(if $(HAVE_WASM),$(GAME).wasm)
	$(if $(HAVE_WASM),,@echo "Left out the browser's build, which needs clang and wasi-libc.")

# pkg-config's flags come last, because the same bits everywhere depend on them.
$(GAME).so: $(GAME).c
	$(CC) $(CFLAGS) $(shell pkg-config --cflags tickring) -shared $< -o $@

$(GAME).wasm: $(GAME).c
	$(WASM_CC) -O2 $(shell pkg-config --cflags tickring-wasm) $< \
		$(shell pkg-config --libs tickring-wasm) -o $@

run: all
	tickring serve --game ./$(GAME).so --option bots=4

check: $(GAME).so
	tickring check ./$(GAME).so

clean:
	rm -f $(GAME).so $(GAME).wasm
