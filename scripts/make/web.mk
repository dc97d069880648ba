# The pages under $(BUILD)/web, and each game's wasm and view beside its module.

WEB_FILES := $(shell find src/web -name '*.html' -o -name '*.css' -o -name '*.js' -o -name '*.svg')
VENDOR_FILES := node_modules/three/build/three.module.js node_modules/three/build/three.core.js \
	node_modules/uplot/dist/uPlot.esm.js node_modules/uplot/dist/uPlot.min.css
VENDOR_LICENSES := $(BUILD)/web/vendor/three.LICENSE $(BUILD)/web/vendor/uplot.LICENSE

.PHONY: pages lint-js
all: pages

ifeq ($(wildcard $(VENDOR_FILES)),$(VENDOR_FILES))
pages: $(WEB_FILES:src/%=$(BUILD)/%) $(addprefix $(BUILD)/web/vendor/,$(notdir $(VENDOR_FILES))) \
	$(VENDOR_LICENSES)
else
pages:
	@echo "Left out the pages and the dashboard: run 'npm ci --omit=dev' first." >&2
endif

$(BUILD)/web/%: src/web/%
	@install -D -m 644 $< $@

$(BUILD)/web/vendor/%: node_modules/three/build/%
	@install -D -m 644 $< $@

$(BUILD)/web/vendor/%: node_modules/uplot/dist/%
	@install -D -m 644 $< $@

$(BUILD)/web/vendor/%.LICENSE: node_modules/%/LICENSE
	@install -D -m 644 $< $@

lint-js:
	node_modules/.bin/eslint .
	node_modules/.bin/tsc
